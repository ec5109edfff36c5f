#include <keel/samplers/run_statistics.h>

#include <cmath>
#include <utility>

#include <keel/core/errors.h>
#include <keel/samplers/tallies.h>

namespace keel {

RunStatistics::RunStatistics(const SamplerOptions& options, const Spaces& spaces, HostBatch& batch,
                             Collectives& ranks)
    : observations(spaces.observation.size(), options.normalizes_for_policy(),
                   options.spike_shrinkage),
      returns(options.normalize_rewards, options.reward_clip),
      discount(options.reward_discount.value_or(0.99)),
      batch_(batch),
      ranks_(ranks) {
  if (const int64_t size = batch.critic_observation_size; size > 0)
    critic_observations.emplace(size, options.normalizes_for_critic(), options.spike_shrinkage);
}

void RunStatistics::end_batch(Sums sums, const Metrics& episodes) {
  sums_ = std::move(sums);
  batch_.steps_before = std::exchange(steps_, steps_ + batch_.rows * ranks_.size());
  if (all_finite(sums_.returns)) batch_.kl_share = returns.apply(sums_.returns, batch_.rewards);
  if (episodes["divergences"] > 0) penalize_divergences();
  episode_length_ = std::fmax(episode_length_, episodes["episode_length_mean"]);
}

// Where rewards are costs, a reward of 0 would make blowing up the best move.
void RunStatistics::penalize_divergences() {
  std::vector<float> lowest(ranks_.size());
  lowest[ranks_.rank()] = std::ranges::min(batch_.rewards);
  ranks_.sum(lowest);
  const float penalty = std::ranges::min(lowest);
  for (int64_t row = 0; row < batch_.rows; ++row) {
    if (batch_.endings[row] == Ending::kDiverged) batch_.rewards[row] = penalty;
  }
}

void RunStatistics::require_finite() const {
  if (!all_finite(sums_.observations) || !all_finite(sums_.critic_observations))
    throw RefusedBatch("an observation is NaN or infinite");
  if (!all_finite(sums_.returns)) throw RefusedBatch("a reward is NaN or infinite");
}

std::vector<double> RunStatistics::accept() {
  const Normalizer before = observations;
  observations.merge(sums_.observations);
  if (critic_observations) critic_observations->merge(sums_.critic_observations);
  returns.merge(sums_.returns);
  autocorrelation_ = batch_.autocorrelation;
  return observations.drift_from(before, sums_.observations);
}

void RunStatistics::visit(const State& state) {
  visit_normalizers(state);
  visit_critic_normalizer(state);
  state.add("steps", steps_);
  state.add("episode_length", episode_length_);
  state.add("autocorrelation", autocorrelation_);
}

void RunStatistics::visit_normalizers(const State& state) {
  observations.visit(state.scope("observation_normalizer"));
  returns.visit(state.scope("reward_normalizer"));
}

void RunStatistics::visit_critic_normalizer(const State& state) {
  if (critic_observations) critic_observations->visit(state.scope("critic_normalizer"));
}

}  // namespace keel
