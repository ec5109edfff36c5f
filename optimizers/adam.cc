#include <keel/optimizers/adam.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include <keel/core/errors.h>

namespace keel {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;

// One pass over memory instead of seven, which matters for a critic's hundreds of small steps.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
void fused_step(float* __restrict parameters, float* __restrict mean, float* __restrict square,
                const float* __restrict gradient, int64_t count, float rate, float correction) {
  // The moments of an input that stays at zero would decay into denormals, which are slow.
  constexpr float kNegligible = 1e-30F;
  for (int64_t i = 0; i < count; ++i) {
    const float m = mean[i] + static_cast<float>(1 - kBeta1) * (gradient[i] - mean[i]);
    const float v =
        square[i] + static_cast<float>(1 - kBeta2) * (gradient[i] * gradient[i] - square[i]);
    parameters[i] -= rate * m / (std::sqrt(v) * correction + static_cast<float>(kEpsilon));
    mean[i] = std::abs(m) < kNegligible ? 0 : m;
    square[i] = v < kNegligible ? 0 : v;
  }
}

}  // namespace

Adam::Adam(const Tensor& parameters, const AdamOptions& options)
    : options_(options),
      parameters_(parameters.detach()),
      mean_(at::zeros_like(parameters_)),
      square_(at::zeros_like(parameters_)) {}

void Adam::descend(const Tensor& gradient, int64_t steps_taken) {
  TORCH_CHECK(gradient.sizes() == parameters_.sizes() && gradient.device() == parameters_.device(),
              "the gradient must have the parameters' shape and device");
  Tensor clipped = gradient.detach().contiguous();
  if (const auto limit = options_.max_gradient_norm) {
    clipped = clipped / (clipped.norm() / *limit).clamp_min(1);
  }
  const auto updates = static_cast<double>(++updates_);
  const double rate =
      options_.learning_rate * options_.decay.at(steps_taken) / (1 - std::pow(kBeta1, updates));
  const double correction = 1 / std::sqrt(1 - std::pow(kBeta2, updates));
  if (parameters_.is_cpu() && parameters_.scalar_type() == at::kFloat &&
      parameters_.is_contiguous()) {
    fused_step(parameters_.data_ptr<float>(), mean_.data_ptr<float>(), square_.data_ptr<float>(),
               clipped.const_data_ptr<float>(), clipped.numel(), static_cast<float>(rate),
               static_cast<float>(correction));
    return;
  }
  mean_.lerp_(clipped, 1 - kBeta1);
  square_.lerp_(clipped.square(), 1 - kBeta2);
  parameters_.addcdiv_(mean_, square_.sqrt().mul_(correction).add_(kEpsilon), -rate);
}

void Adam::visit(const State& state) {
  if (state.saving() && !square_.isfinite().all().item<bool>()) {
    throw Error("Adam's moments have overflowed, and are not saved; try a lower learning_rate");
  }
  const State adam = state.scope("adam");
  visit_tensor(adam, "mean", mean_);
  visit_tensor(adam, "square", square_);
  adam.add("updates", updates_);
}

}  // namespace keel
