#include <keel/samplers/batch_recorder.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <keel/samplers/autocorrelation.h>
#include <keel/samplers/correlated_noise.h>

namespace keel {
namespace {

template <typename Value>
std::span<Value> row_of(std::span<Value> matrix, int64_t row, size_t width) {
  return matrix.subspan(row * width, width);
}

Ending ending_of(const Step& step, bool is_cut) {
  if (step.diverged) return Ending::kDiverged;
  if (step.terminated) return Ending::kTerminated;
  if (step.truncated) return Ending::kTimeLimit;
  return is_cut ? Ending::kCut : Ending::kNone;
}

}  // namespace

BatchRecorder::BatchRecorder(const SamplerOptions& options, const Spaces& spaces, HostBatch& batch,
                             RunStatistics& statistics, Collectives& ranks)
    : ranks_(ranks),
      batch_(batch),
      statistics_(statistics),
      total_steps_(options.total_steps),
      correlation_steps_(spaces.choices == 0 ? options.correlation_steps : 0),
      memory_(options.envs / ranks.size() * batch.memory_size),
      observation_tallies_(options.envs / ranks.size()),
      critic_tallies_(observation_tallies_),
      return_tallies_(observation_tallies_),
      episodes_(spaces.channels, options.envs / ranks.size()) {
  for (int64_t i = 0; i < options.envs / ranks.size(); ++i) {
    const double share = static_cast<double>(batch.first_environment + i + 1) / options.envs;
    slots_.push_back({Stagger(batch, share, options.stagger_episodes),
                      std::vector<float>(spaces.observation.size())});
  }
}

double BatchRecorder::progress() const {
  return std::min(1.0,
                  static_cast<double>(statistics_.steps()) / static_cast<double>(total_steps_));
}

void BatchRecorder::restart(int64_t environment) {
  slots_[environment].discounted_return = 0;
  slots_[environment].stagger.restart();
}

void BatchRecorder::begin_batch() {
  for (Slot& slot : slots_) slot.rows_done = 0;
  for (HostBatch::Bootstraps& own : batch_.bootstraps) {
    own.numbers.clear();
    own.images.clear();
  }
  observation_tallies_.reset(statistics_.observations.empty_tally());
  if (statistics_.critic_observations)
    critic_tallies_.reset(statistics_.critic_observations->empty_tally());
  return_tallies_.reset(RewardScaler::empty_tally());
  episodes_.begin_batch();
  const auto taken = static_cast<double>(statistics_.steps());
  correlation_ = correlation_steps_ > 0
                     ? noise_correlation(statistics_.autocorrelation(),
                                         taken / static_cast<double>(correlation_steps_))
                     : 0;
  normals_.assign(correlation_ > 0 ? batch_.actions.size() / batch_.rows_per_environment : 0, 0);
}

// The noise starts afresh with each batch too, so that a checkpoint needs none of it.
std::span<const float> BatchRecorder::draw_normals(int64_t environment,
                                                   const EpisodeTracker& episode, Random& random) {
  const std::span own = row_of(std::span(normals_), environment, normals_.size() / slots_.size());
  const bool is_first = episode.length() == 0 || slots_[environment].rows_done == 0;
  advance_normals(own, is_first ? 0 : correlation_, random);
  return own;
}

int64_t BatchRecorder::next_row(int64_t environment) const {
  return environment * batch_.rows_per_environment + slots_[environment].rows_done;
}

std::span<const float> BatchRecorder::begin_step(int64_t environment,
                                                 const EpisodeTracker& episode) {
  Slot& slot = slots_[environment];
  const std::span own = memory(environment);
  // A NaN observation must spoil one batch, not the rest of its episode.
  if (episode.length() == 0 || !std::isfinite(std::reduce(own.begin(), own.end())))
    std::ranges::fill(own, 0);
  if (rows_left(environment) == 0) {
    statistics_.observations.apply(episode.observation(), slot.spare_row);
    return slot.spare_row;
  }
  const int64_t row = next_row(environment);
  const std::span observation = row_of(batch_.observations, row, episode.observation().size());
  statistics_.observations.count(episode.observation(), observation_tallies_[environment]);
  statistics_.observations.apply(episode.observation(), observation);
  if (const std::span raw = episode.critic_observation(); statistics_.critic_observations) {
    statistics_.critic_observations->count(raw, critic_tallies_[environment]);
    statistics_.critic_observations->apply(raw,
                                           row_of(batch_.critic_observations, row, raw.size()));
  }
  std::span images = episode.images();
  for (const std::span field : batch_.images) {
    const size_t bytes = field.size() / batch_.rows;
    std::ranges::copy(images.first(bytes), row_of(field, row, bytes).begin());
    images = images.subspan(bytes);
  }
  const std::span mask = episode.action_mask();
  std::ranges::copy(mask, row_of(batch_.action_masks, row, mask.size()).begin());
  std::ranges::copy(own, row_of(batch_.memory, row, own.size()).begin());
  batch_.times[row] = static_cast<float>(episode.length());
  return observation;
}

void BatchRecorder::write_row(int64_t environment, std::span<const float> action, const Step& step,
                              const EpisodeTracker& episode, bool abandoned) {
  const int64_t row = next_row(environment);
  std::ranges::copy(action, row_of(batch_.actions, row, action.size()).begin());
  batch_.rewards[row] = static_cast<float>(step.reward);
  for (size_t i = 0; i < batch_.costs.size(); ++i)
    batch_.costs[i][row] = static_cast<float>(episode.channels()[i]);
  batch_.endings[row] = ending_of(step, abandoned || rows_left(environment) == 1);
  if (bootstraps(batch_.endings[row])) write_bootstrap(environment, episode);
}

void BatchRecorder::write_bootstrap(int64_t environment, const EpisodeTracker& episode) {
  std::vector<float>& numbers = batch_.bootstraps[environment].numbers;
  const auto append = [&](const Normalizer& normalizer, std::span<const double> raw) {
    numbers.resize(numbers.size() + raw.size());
    normalizer.apply(raw, std::span(numbers).last(raw.size()));
  };
  numbers.push_back(static_cast<float>(episode.length()));
  append(statistics_.observations, episode.observation());
  if (statistics_.critic_observations)
    append(*statistics_.critic_observations, episode.critic_observation());
  std::vector<uint8_t>& images = batch_.bootstraps[environment].images;
  images.insert(images.end(), episode.images().begin(), episode.images().end());
}

void BatchRecorder::end_step(int64_t environment, std::span<const float> action, const Step& step,
                             const EpisodeTracker& episode, bool abandoned) {
  Slot& slot = slots_[environment];
  slot.discounted_return =
      statistics_.discount * slot.discounted_return + static_cast<float>(step.reward);
  if (rows_left(environment) > 0) {
    write_row(environment, action, step, episode, abandoned);
    statistics_.returns.count(step.reward, slot.discounted_return, return_tallies_[environment]);
    ++slot.rows_done;
  }
  // One bad reward must spoil one batch, not the rest of its episode.
  if (!std::isfinite(slot.discounted_return)) slot.discounted_return = 0;
  if (!step.terminated && !step.truncated && !abandoned) return;
  slot.discounted_return = 0;
  slot.stagger.end_episode(episode.length(), abandoned);
  if (step.diverged) episodes_.add_divergence(environment);
  if (!abandoned)
    episodes_.add(environment, episode.total_reward(), episode.length(), episode.channel_sums());
}

Metrics BatchRecorder::end_batch() {
  RunStatistics::Sums sums{observation_tallies_.sum(ranks_), critic_tallies_.sum(ranks_),
                           return_tallies_.sum(ranks_)};
  Metrics metrics = episodes_.end_batch(ranks_);
  batch_.autocorrelation =
      measure_autocorrelation(batch_, ranks_).value_or(BatchHeader().autocorrelation);
  statistics_.end_batch(std::move(sums), metrics);
  return metrics;
}

void BatchRecorder::visit_environment(int64_t environment, const State& state) {
  state.add("discounted_return", slots_[environment].discounted_return);
  slots_[environment].stagger.visit(state);
  if (std::span own = memory(environment); !own.empty()) state.add("memory", own);
}

}  // namespace keel
