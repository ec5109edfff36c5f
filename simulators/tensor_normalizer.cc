#include <keel/simulators/tensor_normalizer.h>

#include <keel/simulators/step_ledger.h>
#include <keel/tensors/transfer.h>

namespace keel {

TensorNormalizer::TensorNormalizer(const Normalizer& normalizer, at::Device device)
    : normalizer_(normalizer),
      mean_(upload(normalizer.mean(), device).to(at::kFloat)),
      scale_(upload(normalizer.scale(), device).to(at::kFloat)) {}

void TensorNormalizer::calibrate(Normalizer& normalizer, const Tensor& raw, Collectives& ranks) {
  if (!normalizer.enabled() || normalizer.has_merged()) return;
  constexpr int64_t kRows = 1024;
  constexpr int64_t kStride = 7919;  // A prime, so that the rows are of all phases of the batch
  std::vector<int64_t> picks(kRows);
  for (int64_t i = 0; i < kRows; ++i) picks[i] = i * kStride % raw.size(0);
  std::vector<double> values = download<double>(raw.index_select(0, upload(picks, raw.device())));
  if (ranks.rank() > 0) std::ranges::fill(values, 0);
  ranks.sum(values);
  std::vector<std::vector<double>> rows;
  for (auto row = values.begin(); row != values.end(); row += raw.size(1))
    rows.emplace_back(row, row + raw.size(1));
  normalizer.calibrate(rows);
}

Tensor TensorNormalizer::operator()(const Tensor& raw) const {
  const double clip = normalizer_.enabled() ? Normalizer::kClip : StepLedger::kLargest;
  return raw.sub(mean_).mul_(scale_).clamp_(-clip, clip).nan_to_num_();
}

Normalizer::Tally TensorNormalizer::tally(const Tensor& raw) const {
  Normalizer::Tally tally = normalizer_.empty_tally();
  if (!normalizer_.enabled()) return tally;
  // One environment that is about to blow up must not set the scale for good.
  constexpr double kMostDeviations = 100;
  const Tensor reach = scale_.reciprocal().mul_(kMostDeviations);
  const Tensor deviations = raw.sub(mean_).clamp_(reach.neg(), reach);
  const std::vector<double> sums = download<double>(
      at::cat({deviations.sum(0), deviations.square().sum(0), deviations.abs().sum(0)}));
  tally[0] = static_cast<double>(raw.size(0));
  std::copy_n(sums.begin(), tally.size() - 1, tally.begin() + 1);
  return tally;
}

}  // namespace keel
