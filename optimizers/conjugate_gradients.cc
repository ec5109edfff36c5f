#include <keel/optimizers/conjugate_gradients.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <utility>

#include <keel/tensors/transfer.h>

namespace keel {

// Stopping is a mask on the device, not a branch on the host: once `active` is false, an iteration
// changes nothing.
CgSummary conjugate_gradients(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
                              const CgOptions& options) {
  const Tensor target = b.detach();
  Tensor x = at::zeros_like(target);
  Tensor residual = target;
  Tensor direction = target;
  const Tensor first_square = target.dot(target);
  const Tensor small_enough = first_square * (options.tolerance * options.tolerance);
  Tensor square = first_square;
  Tensor active = square > small_enough;
  const Tensor iterations = at::zeros_like(square);

  for (int i = 0; i < options.iterations; ++i) {
    if (active.is_cpu() && !active.item<bool>()) break;
    const Tensor image = product(direction).detach().add(direction, options.damping);
    const Tensor curvature = direction.dot(image);
    const Tensor length = square / curvature;
    active = active.logical_and(length > 0).logical_and_(length < kInfinity);
    x = x.addcmul(direction, length).where(active, x);
    residual = residual.addcmul(image, length, -1).where(active, residual);
    const Tensor previous = std::exchange(square, residual.dot(residual));
    direction = residual.addcmul(direction, square / previous).where(active, direction);
    iterations.add_(active);
    active.logical_and_(square > small_enough);
  }

  const auto read =
      download_scalars({x.dot(target - residual), square, first_square, small_enough, iterations});
  const auto count = static_cast<int>(read[4]);
  return {.solution = x,
          .curvature = read[0],
          .residual = read[2] == 0 ? 0 : std::sqrt(read[1] / read[2]),
          .iterations = count,
          .non_positive_curvature = count < options.iterations && read[1] > read[3]};
}

}  // namespace keel
