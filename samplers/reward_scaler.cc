#include <keel/samplers/reward_scaler.h>

#include <algorithm>
#include <cmath>

namespace keel {
namespace {

// After the normaliser's own sums, which are about a mean that an outlier may have swamped, a tally
// has these two about 0.
constexpr size_t kSum = 3;
constexpr size_t kSquares = 4;

}  // namespace

Normalizer::Tally RewardScaler::empty_tally() { return Normalizer::Tally(kSquares + 1); }

void RewardScaler::count(double discounted_return, Normalizer::Tally& tally) const {
  returns_.count({&discounted_return, 1}, tally);
  tally[kSum] += discounted_return;
  tally[kSquares] += discounted_return * discounted_return;
}

void RewardScaler::apply(const Normalizer::Tally& tally, std::span<float> rewards) const {
  if (!returns_.enabled()) return;
  Normalizer merged = returns_;
  merged.merge(tally);
  double scale = merged.scale()[0];
  // A return that never varies has no deviation to divide by, but its rewards still have a sign.
  if (scale == 0 && merged.mean()[0] != 0) scale = Normalizer::kClip / std::abs(merged.mean()[0]);
  for (float& reward : rewards)
    reward = static_cast<float>(std::clamp(reward * scale, -clip_, clip_));
}

// One huge reward would keep all later ones too small for the critic to learn. So the statistics
// start again after some batches whose returns are all far below the deviation. Each restart
// doubles that wait, so a large reward that keeps coming back ends up setting the scale.
void RewardScaler::merge(const Normalizer::Tally& tally) {
  constexpr double kQuietShare = 0.1;
  constexpr int64_t kFirstWait = 3;
  if (!returns_.enabled()) return;
  returns_.merge(tally);
  const double size = std::sqrt(tally[kSquares] / tally[0]);
  if (size == 0) return;  // Rewards of 0 say nothing of their scale.
  quiet_batches_ =
      size * returns_.scale()[0] < kQuietShare && returns_.scale()[0] > 0 ? quiet_batches_ + 1 : 0;
  if (quiet_batches_ < kFirstWait << restarts_) return;
  quiet_batches_ = 0;
  ++restarts_;
  returns_ = Normalizer(1, true);
  returns_.merge({tally[0], tally[kSum], tally[kSquares]});
}

void RewardScaler::visit(const State& state) {
  returns_.visit(state);
  state.add("quiet_batches", quiet_batches_);
  state.add("restarts", restarts_);
}

}  // namespace keel
