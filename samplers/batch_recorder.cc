#include <keel/samplers/batch_recorder.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <keel/core/errors.h>

namespace keel {
namespace {

bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

std::span<float> row_of(std::vector<float>& matrix, int64_t row, size_t width) {
  return std::span(matrix).subspan(row * width, width);
}

}  // namespace

BatchRecorder::BatchRecorder(const SamplerOptions& options, const Spaces& spaces, int64_t rows,
                             int64_t time_limit, Collectives& ranks)
    : options_(options),
      ranks_(ranks),
      channel_columns_(spaces.channels.columns()),
      batch_(rows, spaces.observation.size(), spaces.action.size()),
      slots_(options.envs / ranks.size()),
      observations_(batch_.observation_size, options.normalizes_for_policy(),
                    options.spike_shrinkage),
      returns_(options.normalize_rewards, options.reward_clip) {
  batch_.rows_per_environment = rows / environments();
  batch_.time_limit = time_limit;
  batch_.first_environment = ranks.rank() * environments();
  for (const std::string& name : spaces.channels.costs)
    batch_.costs.push_back({name, std::vector<float>(rows)});
  if (const int64_t size = options.critic_width(spaces); size > 0) {
    critic_observations_.emplace(size, options.normalizes_for_critic(), options.spike_shrinkage);
    batch_.critic_observations.resize(rows * size);
    batch_.next_critic_observations.resize(rows * size);
  }
  for (Slot& slot : slots_) slot.spare_row.resize(batch_.observation_size);
  for (int64_t i = 0; i < environments(); ++i) restart(i);
}

void BatchRecorder::restart(int64_t environment) {
  slots_[environment].discounted_return = 0;
  slots_[environment].stagger_span = options_.stagger_episodes ? batch_.time_limit : 0;
}

// If episodes of one length outlast an environment's rows, each batch would see only one phase of
// them. So environment i of N abandons its first episode at (i + 1) / N of the time limit. If that
// episode ends sooner, the environments that are left spread likewise over their second.
bool BatchRecorder::should_abandon(int64_t environment, int64_t length) const {
  const int64_t span = slots_[environment].stagger_span;
  double share = static_cast<double>(batch_.first_environment + environment + 1) / options_.envs;
  if (span < batch_.time_limit) {
    const double done = static_cast<double>(span) / static_cast<double>(batch_.time_limit);
    share = (share - done) / (1 - done);
  }
  return span > batch_.rows_per_environment && length < span &&
         static_cast<double>(length) >= share * static_cast<double>(span);
}

void BatchRecorder::calibrate(const std::vector<std::vector<double>>& observations,
                              const std::vector<std::vector<double>>& critic_observations) {
  observations_.calibrate(observations);
  if (critic_observations_) critic_observations_->calibrate(critic_observations);
}

void BatchRecorder::begin_batch() {
  for (Slot& slot : slots_) {
    slot.rows_done = 0;
    slot.totals.assign(kFirstChannel + channel_columns_.size(), 0);
    slot.observations = observations_.empty_tally();
    if (critic_observations_) slot.critic_observations = critic_observations_->empty_tally();
    slot.returns = RewardScaler::empty_tally();
  }
}

int64_t BatchRecorder::next_row(int64_t environment) const {
  return environment * batch_.rows_per_environment + slots_[environment].rows_done;
}

std::span<const float> BatchRecorder::begin_step(int64_t environment,
                                                 const EpisodeTracker& episode) {
  Slot& slot = slots_[environment];
  if (rows_left(environment) == 0) {
    observations_.apply(episode.observation(), slot.spare_row);
    return slot.spare_row;
  }
  const int64_t row = next_row(environment);
  const std::span observation = row_of(batch_.observations, row, episode.observation().size());
  observations_.count(episode.observation(), slot.observations);
  observations_.apply(episode.observation(), observation);
  if (const std::span raw = episode.critic_observation(); critic_observations_) {
    critic_observations_->count(raw, slot.critic_observations);
    critic_observations_->apply(raw, row_of(batch_.critic_observations, row, raw.size()));
  }
  batch_.times[row] = static_cast<float>(episode.length());
  return observation;
}

void BatchRecorder::write_row(int64_t environment, std::span<const float> action, const Step& step,
                              const EpisodeTracker& episode, bool abandoned) {
  const int64_t row = next_row(environment);
  std::ranges::copy(action, row_of(batch_.actions, row, action.size()).begin());
  observations_.apply(episode.observation(),
                      row_of(batch_.next_observations, row, episode.observation().size()));
  if (const std::span raw = episode.critic_observation(); critic_observations_) {
    critic_observations_->apply(raw, row_of(batch_.next_critic_observations, row, raw.size()));
  }
  batch_.rewards[row] = static_cast<float>(step.reward);
  for (size_t i = 0; i < batch_.costs.size(); ++i)
    batch_.costs[i].values[row] = static_cast<float>(episode.channels()[i]);
  batch_.diverged[row] = step.diverged ? 1 : 0;
  batch_.truncated[row] = step.truncated && !step.terminated ? 1 : 0;
  const bool cut = step.truncated || abandoned || rows_left(environment) == 1;
  batch_.endings[row] = step.terminated ? Ending::kTerminated : cut ? Ending::kCut : Ending::kNone;
}

void BatchRecorder::end_step(int64_t environment, std::span<const float> action, const Step& step,
                             const EpisodeTracker& episode, bool abandoned) {
  Slot& slot = slots_[environment];
  slot.discounted_return = options_.reward_discount.value_or(0.99) * slot.discounted_return +
                           static_cast<float>(step.reward);
  if (rows_left(environment) > 0) {
    write_row(environment, action, step, episode, abandoned);
    returns_.count(step.reward, slot.discounted_return, slot.returns);
    ++slot.rows_done;
  }
  // One bad reward must spoil one batch, not the rest of its episode.
  if (!std::isfinite(slot.discounted_return)) slot.discounted_return = 0;
  if (!step.terminated && !step.truncated && !abandoned) return;
  slot.discounted_return = 0;
  slot.stagger_span = slot.stagger_span == batch_.time_limit && !abandoned ? episode.length() : 0;
  if (abandoned) return;
  slot.totals[kEpisodes] += 1;
  slot.totals[kReturns] += episode.total_reward();
  slot.totals[kLengths] += static_cast<double>(episode.length());
  slot.totals[kDivergences] += step.diverged ? 1 : 0;
  if (!all_finite(episode.channel_sums())) return;
  slot.totals[kWithChannels] += 1;
  const std::span channels = std::span(slot.totals).subspan(kFirstChannel);
  std::ranges::transform(channels, episode.channel_sums(), channels.begin(), std::plus());
}

Metrics BatchRecorder::end_batch() {
  batch_.steps_before = std::exchange(steps_, steps_ + options_.batch_steps);
  pending_observations_ = add_up(&Slot::observations);
  if (critic_observations_) pending_critic_observations_ = add_up(&Slot::critic_observations);
  pending_returns_ = add_up(&Slot::returns);
  if (all_finite(pending_returns_))
    batch_.kl_share = returns_.apply(pending_returns_, batch_.rewards);

  const std::vector<double> totals = add_up(&Slot::totals);
  if (totals[kDivergences] > 0) penalize_divergences();
  const auto mean = [&](size_t sum, Total count) {
    return totals[count] > 0 ? totals[sum] / totals[count] : kMissing;
  };
  episode_length_ = std::fmax(episode_length_, mean(kLengths, kEpisodes));
  Metrics metrics = {{"return_mean", mean(kReturns, kEpisodes)},
                     {"episode_length_mean", mean(kLengths, kEpisodes)},
                     {"episodes", totals[kEpisodes]},
                     {"divergences", totals[kDivergences]}};
  for (size_t i = 0; i < channel_columns_.size(); ++i)
    metrics.set(channel_columns_[i], mean(kFirstChannel + i, kWithChannels));
  return metrics;
}

std::vector<double> BatchRecorder::add_up(std::vector<double> Slot::* field) const {
  std::vector<double> sum((slots_.front().*field).size());
  for (const Slot& slot : slots_)
    std::ranges::transform(sum, slot.*field, sum.begin(), std::plus());
  ranks_.sum(sum);
  return sum;
}

// Where rewards are costs, a reward of 0 would make blowing up the best move.
void BatchRecorder::penalize_divergences() {
  std::vector<float> lowest(ranks_.size());
  lowest[ranks_.rank()] = std::ranges::min(batch_.rewards);
  ranks_.sum(lowest);
  const float penalty = std::ranges::min(lowest);
  for (int64_t row = 0; row < batch_.rows; ++row) {
    if (batch_.diverged[row] != 0) batch_.rewards[row] = penalty;
  }
}

void BatchRecorder::require_finite() const {
  if (!all_finite(pending_observations_) || !all_finite(pending_critic_observations_)) {
    throw RefusedBatch("an observation is NaN or infinite");
  }
  if (!all_finite(pending_returns_)) throw RefusedBatch("a reward is NaN or infinite");
}

void BatchRecorder::accept() {
  observations_.merge(pending_observations_);
  if (critic_observations_) critic_observations_->merge(pending_critic_observations_);
  returns_.merge(pending_returns_);
}

void BatchRecorder::visit(const State& state) {
  visit_normalizers(state);
  visit_critic_normalizer(state);
  state.add("steps", steps_);
  state.add("episode_length", episode_length_);
}

void BatchRecorder::visit_environment(int64_t environment, const State& state) {
  state.add("discounted_return", slots_[environment].discounted_return);
  if (options_.stagger_episodes) state.add("stagger_span", slots_[environment].stagger_span);
}

void BatchRecorder::visit_normalizers(const State& state) {
  observations_.visit(state.scope("observation_normalizer"));
  returns_.visit(state.scope("reward_normalizer"));
}

void BatchRecorder::visit_critic_normalizer(const State& state) {
  if (critic_observations_) critic_observations_->visit(state.scope("critic_normalizer"));
}

}  // namespace keel
