#include <keel/samplers/normalizer.h>

#include <algorithm>
#include <cmath>

#include <keel/core/spaces.h>

namespace keel {

Normalizer::Normalizer(int64_t size, bool enabled)
    : enabled_(enabled), mean_(size), variance_(size, 1), scale_(size, 1) {}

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
  count_ = total;
  update_scale();
}

void Normalizer::update_scale() {
  constexpr double kSmallestVariance = 1e-8;
  for (size_t i = 0; i < scale_.size(); ++i) {
    scale_[i] = count_ > 0 ? 1 / std::sqrt(variance_[i] + kSmallestVariance) : 1;
  }
}

void Normalizer::visit(const State& state) {
  state.add("count", count_);
  state.add("mean", mean_);
  state.add("variance", variance_);
  if (state.loading()) update_scale();
}

}  // namespace keel
