#pragma once

#include <keel/samplers/normalizer.h>
#include <keel/tensors/context.h>

namespace keel {

/// A Normalizer's present statistics on the run's device, for raw observations as [rows, size].
class TensorNormalizer {
 public:
  TensorNormalizer(const Normalizer& normalizer, at::Device device);

  /// Gives a normaliser that has no statistics yet those of some of rank 0's rows.
  static void calibrate(Normalizer& normalizer, const Tensor& raw, Collectives& ranks);

  /// The result is finite, whatever `raw` holds.
  [[nodiscard]] Tensor operator()(const Tensor& raw) const;
  /// This rank's sums. It waits for the device.
  [[nodiscard]] Normalizer::Tally tally(const Tensor& raw) const;

 private:
  const Normalizer& normalizer_;
  Tensor mean_;
  Tensor scale_;
};

}  // namespace keel
