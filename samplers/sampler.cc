#include <keel/samplers/sampler.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <queue>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/platform/machine.h>
#include <keel/core/text.h>

namespace keel {
namespace {

Batch make_batch(int64_t rows, const Spaces& spaces) {
  return {rows, spaces.observation.size(), spaces.action.size()};
}

bool all_finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

// Observations under random actions, which give the first batch its scales. Every rank plays the
// same ones, on an environment that is then thrown away.
std::vector<std::vector<double>> pilot_observations(const Task& task, uint64_t seed,
                                                    int64_t steps) {
  constexpr int64_t kLongestEpisode = 32;  // Short, to meet values that change only at a reset.
  EnvironmentRunner episode(task, Random(seed, "pilot"));
  const int choices = episode.spaces().choices;
  std::vector<float> action(episode.spaces().action.size());
  std::vector<std::vector<double>> observations;
  while (std::ssize(observations) < steps) {
    observations.emplace_back(episode.observation().begin(), episode.observation().end());
    for (float& value : action) {
      value = choices > 0 ? static_cast<float>(episode.random().below(choices))
                          : static_cast<float>(episode.random().normal() / 2);
    }
    const Step step = episode.step(action);
    if (step.terminated || step.truncated || episode.length() == kLongestEpisode) episode.reset();
  }
  return observations;
}

}  // namespace

void SamplerOptions::declare(OptionReader& reader) {
  reader.add("envs", envs, "Environments, over all ranks", at_least(1));
  reader.add("batch_steps", batch_steps, "Steps in an epoch, over all environments", at_least(2));
  reader.add("normalize_observations", normalize_observations,
             "Shift and scale observations by running statistics");
  reader.add("normalize_rewards", normalize_rewards,
             "Divide rewards by the running deviation of the discounted return");
  reader.add("reward_discount", reward_discount, "The discount of that return", between(0, 1));
  reader.add("episode_steps", episode_steps,
             "Cut training episodes, but not evaluations, after this many steps; 0 is never",
             at_least(0));
  if (batch_steps % envs != 0) {
    reader.refuse("batch_steps", concat("it must be a multiple of sampler.envs (", envs,
                                        "), such as ", (batch_steps / envs + 1) * envs));
  }
}

int64_t Sampler::rows(const SamplerOptions& options, const Task& task, const Collectives& ranks) {
  const int64_t envs = ranks.share(options.envs, "sampler.envs");
  const int64_t rows = options.batch_steps / ranks.size();
  const Spaces spaces = task.make()->spaces();
  const auto floats = static_cast<double>(2 * spaces.observation.size() + spaces.action.size() + 3);
  constexpr double kEnvironmentBytes = 256e3;  // What a small MuJoCo model touches.
  require_memory(
      4 * floats * static_cast<double>(rows) + kEnvironmentBytes * static_cast<double>(envs),
      concat("sampler.batch_steps of ", with_commas(options.batch_steps), " with sampler.envs of ",
             with_commas(options.envs)));
  return rows;
}

Sampler::Sampler(const SamplerOptions& options, const Task& task, uint64_t seed, ThreadPool& pool,
                 Collectives& ranks)
    : options_(options),
      pool_(pool),
      ranks_(ranks),
      rows_per_slot_(options.batch_steps / options.envs),
      batch_(make_batch(rows(options, task, ranks), task.make()->spaces())),
      observations_(batch_.observation_size, options.normalize_observations),
      returns_(1, options.normalize_rewards) {
  const int64_t count = batch_.rows / rows_per_slot_;
  Task trained = task;
  if (options.episode_steps > 0) {
    trained.max_episode_steps = std::min(task.max_episode_steps, options.episode_steps);
  }
  slots_.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    slots_.push_back(
        {EnvironmentRunner(trained, Random(seed, "environment", ranks.rank() * count + i))});
  }
  if (options.normalize_observations) {
    constexpr int64_t kPilotSteps = 256;
    observations_.calibrate(
        pilot_observations(trained, seed, std::min(kPilotSteps, options.batch_steps)));
  }
}

Metrics Sampler::collect(const Actor& actor) {
  for (Slot& slot : slots_) {
    slot.rows_done = 0;
    slot.totals.assign(kTotals, 0);
    slot.observations = observations_.empty_tally();
    slot.returns = returns_.empty_tally();
  }
  run_slots(actor);
  batch_.steps_before = std::exchange(steps_, steps_ + options_.batch_steps);
  pending_observations_ = add_up(&Slot::observations);
  pending_returns_ = add_up(&Slot::returns);
  scale_rewards();

  const std::vector<double> totals = add_up(&Slot::totals);
  if (totals[kDivergences] > 0) penalize_divergences();
  const auto mean = [&](Total sum) {
    return totals[kEpisodes] > 0 ? totals[sum] / totals[kEpisodes] : kMissing;
  };
  return {{"return_mean", mean(kReturns)},
          {"episode_length_mean", mean(kLengths)},
          {"episodes", totals[kEpisodes]},
          {"divergences", totals[kDivergences]}};
}

// Steps differ in cost, so threads take short turns on whichever free environment is furthest
// behind. They then finish together, whatever the numbers of threads and environments.
void Sampler::run_slots(const Actor& actor) {
  constexpr int64_t kShortestTurn = 4;
  std::mutex mutex;
  std::atomic<bool> failed = false;
  using Waiting = std::pair<int64_t, Slot*>;  // Rows done, and by which environment.
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting;
  for (Slot& slot : slots_) waiting.emplace(0, &slot);
  const auto next_turn = [&](Slot* finished) -> Slot* {
    const std::lock_guard lock(mutex);
    if (finished != nullptr && finished->rows_done < rows_per_slot_) {
      waiting.emplace(finished->rows_done, finished);
    }
    if (waiting.empty()) return nullptr;
    Slot* const next = waiting.top().second;
    waiting.pop();
    return next;
  };
  pool_.for_each(std::min<int64_t>(pool_.threads(), std::ssize(slots_)), [&](int64_t) {
    try {
      for (Slot* slot = next_turn(nullptr); slot != nullptr && !failed; slot = next_turn(slot)) {
        const int64_t left = rows_per_slot_ - slot->rows_done;
        const int64_t turn = std::min(left, std::max(kShortestTurn, left / 2));
        for (int64_t i = 0; i < turn && !failed; ++i) take_step(*slot, actor);
      }
    } catch (...) {
      failed = true;
      throw;
    }
  });
}

void Sampler::take_step(Slot& slot, const Actor& actor) {
  const int64_t row = (&slot - slots_.data()) * rows_per_slot_ + slot.rows_done++;
  const auto row_of = [row](std::vector<float>& matrix, int64_t width) {
    return std::span(matrix).subspan(row * width, width);
  };
  EnvironmentRunner& episode = slot.episode;
  const std::span observation = row_of(batch_.observations, batch_.observation_size);
  const std::span action = row_of(batch_.actions, batch_.action_size);

  observations_.count(episode.observation(), slot.observations);
  observations_.apply(episode.observation(), observation);
  actor.act(observation, &episode.random(), action);
  batch_.times[row] = static_cast<float>(episode.length());
  const Step step = episode.step(action);
  observations_.apply(episode.observation(),
                      row_of(batch_.next_observations, batch_.observation_size));
  batch_.rewards[row] = static_cast<float>(step.reward);
  batch_.diverged[row] = step.diverged ? 1 : 0;
  const bool cut = step.truncated || slot.rows_done == rows_per_slot_;
  batch_.endings[row] = step.terminated ? Ending::kTerminated : cut ? Ending::kCut : Ending::kNone;

  slot.discounted_return = options_.reward_discount * slot.discounted_return + batch_.rewards[row];
  returns_.count({&slot.discounted_return, 1}, slot.returns);
  // One bad reward must spoil one batch, not the rest of its episode.
  if (!std::isfinite(slot.discounted_return)) slot.discounted_return = 0;
  if (step.terminated || step.truncated) {
    slot.totals[kEpisodes] += 1;
    slot.totals[kReturns] += episode.total_reward();
    slot.totals[kLengths] += static_cast<double>(episode.length());
    slot.totals[kDivergences] += step.diverged ? 1 : 0;
    slot.discounted_return = 0;
    episode.reset();
  }
}

std::vector<double> Sampler::add_up(std::vector<double> Slot::* field) const {
  std::vector<double> sum((slots_.front().*field).size());
  for (const Slot& slot : slots_)
    std::ranges::transform(sum, slot.*field, sum.begin(), std::plus());
  ranks_.sum(sum);
  return sum;
}

// The scale includes this batch, so that even the first one is normalised.
void Sampler::scale_rewards() {
  if (!returns_.enabled() || !all_finite(pending_returns_)) return;
  Normalizer merged = returns_;
  merged.merge(pending_returns_);
  double scale = merged.scale()[0];
  // A return that never varies has no deviation to divide by, but its rewards still have a sign.
  if (scale == 0 && merged.mean()[0] != 0) scale = Normalizer::kClip / std::abs(merged.mean()[0]);
  for (float& reward : batch_.rewards) {
    reward = static_cast<float>(std::clamp(reward * scale, -Normalizer::kClip, Normalizer::kClip));
  }
}

// Where rewards are costs, a reward of 0 would make blowing up the best move.
void Sampler::penalize_divergences() {
  std::vector<float> lowest(ranks_.size());
  lowest[ranks_.rank()] = std::ranges::min(batch_.rewards);
  ranks_.sum(lowest);
  const float penalty = std::ranges::min(lowest);
  for (int64_t row = 0; row < batch_.rows; ++row) {
    if (batch_.diverged[row] != 0) batch_.rewards[row] = penalty;
  }
}

void Sampler::require_finite() const {
  if (!all_finite(pending_observations_)) throw RefusedBatch("an observation is NaN or infinite");
  if (!all_finite(pending_returns_)) throw RefusedBatch("a reward is NaN or infinite");
}

void Sampler::accept() {
  observations_.merge(pending_observations_);
  returns_.merge(pending_returns_);
}

void Sampler::visit(const State& state) {
  observations_.visit(state.scope("observation_normalizer"));
  returns_.visit(state.scope("reward_normalizer"));
  state.add("steps", steps_);
  int64_t index = ranks_.rank() * std::ssize(slots_);
  for (Slot& slot : slots_) {
    const State own = state.scope(concat("env", index++));
    slot.episode.visit(own);
    own.add("discounted_return", slot.discounted_return);
  }
}

}  // namespace keel
