#include <keel/optimizers/adam.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <utility>

#include <keel/core/errors.h>

namespace keel {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;

// For float32 on the CPU. It has no fused multiply-add, so MPI ranks on unlike CPUs stay equal.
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
      mean_(at::zeros_like(parameters_, {}, at::MemoryFormat::Contiguous)),
      square_(at::zeros_like(mean_)) {
  if (!parameters_.is_cpu() || parameters_.scalar_type() != at::kFloat) {
    counter_ = parameters_.new_zeros({}, at::kFloat);
    device_rate_ = parameters_.new_zeros({}, parameters_.is_cpu() ? at::kDouble : at::kFloat);
  }
}

void Adam::descend(const Tensor& gradient, int64_t steps_taken, double length) {
  set_rate(steps_taken, length);
  step(gradient);
}

void Adam::set_rate(int64_t steps_taken, double length) {
  const double rate = options_.learning_rate * options_.decay.at(steps_taken) * length;
  if (std::exchange(rate_, rate) != rate && device_rate_.defined()) device_rate_.fill_(rate);
}

void Adam::step(const Tensor& gradient, const Tensor& skip) {
  if (skip.defined() && skip.is_cpu() && skip.item<bool>()) return;
  TORCH_CHECK(gradient.sizes() == parameters_.sizes() &&
                  gradient.device() == parameters_.device() &&
                  gradient.dtype() == parameters_.dtype(),
              "the gradient must have the parameters' shape, dtype and device");
  Tensor clipped = gradient.detach().contiguous();
  if (const auto limit = options_.max_gradient_norm) {
    clipped = clipped / (clipped.norm() / *limit).clamp_min(1);
  }
  const Tensor dense = parameters_.contiguous();
  if (counter_.defined()) {
    at::_fused_adam_({dense}, {clipped}, {mean_}, {square_}, /*max_exp_avg_sqs=*/{},
                     {skip.defined() ? counter_.add_(1 - skip) : counter_.add_(1)}, device_rate_,
                     kBeta1, kBeta2, /*weight_decay=*/0, kEpsilon,
                     /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/std::nullopt,
                     skip.defined() ? std::optional(skip) : std::nullopt);
  } else {
    const auto updates = static_cast<double>(++updates_);
    fused_step(dense.data_ptr<float>(), mean_.data_ptr<float>(), square_.data_ptr<float>(),
               clipped.const_data_ptr<float>(), clipped.numel(),
               static_cast<float>(rate_ / (1 - std::pow(kBeta1, updates))),
               static_cast<float>(1 / std::sqrt(1 - std::pow(kBeta2, updates))));
  }
  if (!dense.is_same(parameters_)) parameters_.copy_(dense);
}

void Adam::visit(const State& state) {
  if (state.saving() && !square_.isfinite().all().item<bool>()) {
    throw Error("Adam's moments have overflowed, and are not saved; try a lower learning_rate");
  }
  const State adam = state.scope("adam");
  visit_tensor(adam, "mean", mean_);
  visit_tensor(adam, "square", square_);
  if (state.saving() && counter_.defined()) updates_ = counter_.item<int64_t>();
  adam.add("updates", updates_);
  if (state.loading() && counter_.defined()) counter_.fill_(updates_);
}

}  // namespace keel
