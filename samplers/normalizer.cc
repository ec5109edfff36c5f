#include <keel/samplers/normalizer.h>

#include <algorithm>
#include <cmath>

#include <keel/core/spaces.h>

namespace keel {

Normalizer::Normalizer(int64_t size, bool enabled, double spike_shrinkage)
    : enabled_(enabled),
      spike_shrinkage_(spike_shrinkage),
      mean_(size),
      variance_(size, 1),
      absolute_deviation_(spike_shrinkage > 0 ? size : 0, 1),
      scale_(size, 1) {}

void Normalizer::apply(std::span<const double> raw, std::span<float> normalized) const {
  const double clip = enabled_ ? kClip : kInfinity;
  for (size_t i = 0; i < mean_.size(); ++i) {
    normalized[i] = static_cast<float>(std::clamp((raw[i] - mean_[i]) * scale_[i], -clip, clip));
  }
}

void Normalizer::count(std::span<const double> row, Tally& tally) const {
  const size_t size = mean_.size();
  tally[0] += 1;
  for (size_t i = 0; i < size; ++i) {
    const double deviation = row[i] - mean_[i];
    tally[1 + i] += deviation;
    tally[1 + size + i] += deviation * deviation;
  }
  for (size_t i = 0; i < absolute_deviation_.size(); ++i)
    tally[1 + 2 * size + i] += std::abs(row[i] - mean_[i]);
}

void Normalizer::merge(const Tally& tally) {
  if (!enabled_ || tally[0] == 0) return;
  const size_t size = mean_.size();
  const double total = count_ + tally[0];
  for (size_t i = 0; i < size; ++i) {
    const double shift = tally[1 + i] / total;
    const double about_old_mean = (count_ * variance_[i] + tally[1 + size + i]) / total;
    mean_[i] += shift;
    variance_[i] = std::max(0.0, about_old_mean - shift * shift);
  }
  for (size_t i = 0; i < absolute_deviation_.size(); ++i)
    absolute_deviation_[i] = (count_ * absolute_deviation_[i] + tally[1 + 2 * size + i]) / total;
  count_ = total;
  update_scale();
}

std::vector<double> Normalizer::drift_from(const Normalizer& before, const Tally& tally) const {
  std::vector<double> drift;
  for (size_t i = 0; enabled_ && tally[0] > 0 && i < mean_.size(); ++i) {
    const double center = before.mean_[i] + tally[1 + i] / tally[0];
    const auto seen_by = [&](const Normalizer& it) {
      return std::clamp((center - it.mean_[i]) * it.scale_[i], -kClip, kClip);
    };
    drift.push_back(seen_by(before) - seen_by(*this));
  }
  return drift;
}

void Normalizer::calibrate(const std::vector<std::vector<double>>& rows) {
  Normalizer trial(std::ssize(mean_), enabled_, spike_shrinkage_);
  trial.mean_ = rows.front();  // About a value of its own, a constant's variance is exactly 0.
  Tally tally = empty_tally();
  for (const std::vector<double>& row : rows) trial.count(row, tally);
  if (!enabled_ || !std::ranges::all_of(tally, [](double sum) { return std::isfinite(sum); }))
    return;
  trial.merge(tally);
  *this = trial;
  count_ = 0;
}

// A policy has learned nothing about a value that never changed, so it is shown none of a change.
void Normalizer::update_scale() {
  // Mean absolute deviation over standard deviation: 0.8 for a Gaussian, less with heavy tails.
  constexpr double kOrdinaryRatio = 0.75;
  for (size_t i = 0; i < scale_.size(); ++i) {
    const double deviation = std::sqrt(variance_[i] + (count_ > 0 ? epsilon_ : 0));
    const bool constant = epsilon_ == 0 && deviation <= resolution_ * std::abs(mean_[i]);
    scale_[i] = constant ? 0 : 1 / deviation;
    if (constant || absolute_deviation_.empty()) continue;
    const double ratio = absolute_deviation_[i] / deviation;
    scale_[i] *= std::pow(std::min(1.0, ratio / kOrdinaryRatio), spike_shrinkage_);
  }
}

void Normalizer::visit(const State& state) {
  state.add("count", count_);
  state.add("epsilon", epsilon_);
  state.add("resolution", resolution_);
  state.add("mean", mean_);
  state.add("variance", variance_);
  if (!absolute_deviation_.empty()) state.add("absolute_deviation", absolute_deviation_);
  if (state.loading()) update_scale();
}

}  // namespace keel
