#include <keel/optimizers/conjugate_gradients.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <numeric>
#include <utility>

#include <keel/tensors/transfer.h>

namespace keel {
namespace {

// MPI ranks get the same products, and must all stop at the same iteration. LibTorch picks its
// order of summation and its fused multiply-adds by the CPU, so on the CPU these two avoid both.
Tensor portable_dot(const Tensor& a, const Tensor& b) {
  if (!a.is_cpu() || a.scalar_type() != at::kFloat) return a.dot(b);
  const Tensor terms = a * b;
  const auto* const first = terms.const_data_ptr<float>();
  return a.new_full({}, static_cast<float>(std::reduce(first, first + terms.numel(), 0.0)));
}

Tensor add_scaled(const Tensor& a, const Tensor& b, const Tensor& scale) {
  return a.is_cpu() ? (b * scale).add_(a) : a.addcmul(b, scale);
}

}  // namespace

// On an accelerator, stopping is a mask and not a branch, which would make the host wait: once
// `active` is false, an iteration changes nothing.
PendingCg::PendingCg(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
                     const CgOptions& options) {
  const Tensor target = b.detach();
  Tensor x = at::zeros_like(target);
  Tensor residual = target;
  Tensor direction = target;
  const Tensor first_square = portable_dot(target, target);
  const Tensor small_enough = first_square * (options.tolerance * options.tolerance);
  Tensor square = first_square;
  Tensor active = square > small_enough;
  const Tensor damping = at::full_like(square, options.damping_in_use());
  const Tensor iterations = at::zeros_like(square);
  const auto stopped = [&] { return active.is_cpu() && !active.item<bool>(); };
  const auto advance = [&](Tensor& vector, const Tensor& next) {
    vector = active.is_cpu() ? next : next.where(active, vector);
  };

  for (int i = 0; i < options.iterations && !stopped(); ++i) {
    const Tensor image = add_scaled(product(direction).detach(), direction, damping);
    const Tensor curvature = portable_dot(direction, image);
    const Tensor length = square / curvature;
    active = active.logical_and(length > 0).logical_and_(length < kInfinity);
    if (stopped()) break;
    advance(x, add_scaled(x, direction, length));
    advance(residual, add_scaled(residual, image, -length));
    const Tensor previous = std::exchange(square, portable_dot(residual, residual));
    advance(direction, add_scaled(residual, direction, square / previous));
    iterations.add_(active);
    if (options.max_curvature &&
        i + 1 >= CgOptions::kSafeIterations)  // Any residual is then small enough.
      small_enough.masked_fill_(portable_dot(x, target) >= *options.max_curvature, kInfinity);
    active.logical_and_(square > small_enough);
  }

  solution = x;
  figures = at::stack(
      {portable_dot(x, target - residual), square, first_square, small_enough, iterations});
}

CgSummary PendingCg::summary(const Tensor& solution, std::span<const double> figures,
                             const CgOptions& options) {
  const auto count = static_cast<int>(figures[4]);
  return {.solution = solution,
          .curvature = figures[0],
          .residual = figures[2] == 0 ? 0 : std::sqrt(figures[1] / figures[2]),
          .iterations = count,
          .non_positive_curvature = count < options.iterations && figures[1] > figures[3]};
}

CgSummary conjugate_gradients(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
                              const CgOptions& options) {
  const PendingCg solve(product, b, options);
  return PendingCg::summary(solve.solution, download<double>(solve.figures), options);
}

}  // namespace keel
