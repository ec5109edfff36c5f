#include <keel/samplers/evaluator.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {
namespace {

// The numbers kept of each episode. Its channels' sums follow these.
enum Outcome : uint8_t { kReturn, kLength, kDiverged, kUnfinished, kFirstSum };

void play(EnvironmentRunner& runner, const Actor& actor, const Normalizer& normalizer,
          const Evaluator::Request& request, int64_t cap, const std::atomic<bool>& failed,
          std::span<double> outcome) {
  std::vector<float> observation(runner.spaces().observation.size());
  std::vector<float> action(runner.spaces().action.size());
  std::vector<float> memory(actor.memory_size);
  const auto is_sound = [&] {
    return std::isfinite(runner.episode().total_reward()) &&
           std::ranges::all_of(runner.episode().observation(),
                               [](double value) { return std::isfinite(value); });
  };
  while (!failed && is_sound() && (!request.watch || request.watch(runner.environment()))) {
    normalizer.apply(runner.episode().observation(), observation);
    if (request.recording != nullptr) request.recording->before_step(runner);
    Step step = runner.step(actor, observation, request.stochastic ? &runner.random() : nullptr,
                            action, memory);
    outcome[kDiverged] = step.diverged ? 1 : 0;
    outcome[kUnfinished] =
        !step.terminated && !step.truncated && runner.episode().length() >= cap ? 1 : 0;
    step.truncated |= outcome[kUnfinished] > 0;
    if (request.recording != nullptr) request.recording->after_step(runner, step);
    if (step.terminated || step.truncated) break;
  }
  outcome[kReturn] = is_sound() ? runner.episode().total_reward() : kMissing;
  outcome[kLength] = static_cast<double>(runner.episode().length());
  std::ranges::copy(runner.episode().channel_sums(), outcome.begin() + kFirstSum);
}

}  // namespace

Evaluator::Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks)
    : task_(task), seed_(seed), pool_(pool), ranks_(ranks) {}

void Evaluator::prepare() {
  const int count = task_.make ? pool_.threads() : 1;  // A VectorEnvironment stays on this thread.
  while (std::ssize(workers_) < count) workers_.emplace_back(task_, Random(seed_, "idle"));
}

// Episodes run in rounds, and each round is summed in episode order, so neither memory nor the
// result's last bits depend on how many there are or on who played them.
Evaluation Evaluator::run(const Actor& actor, const Normalizer& normalizer, const Request& request,
                          double training_length) {
  prepare();
  constexpr int64_t kRound = 256;
  Evaluation result;
  const std::vector<std::string> columns = workers_.front().spaces().channels.columns();
  std::vector<double> channel_sums(columns.size());
  const int64_t width = kFirstSum + std::ssize(columns);
  const int64_t cap = task_.max_episode_steps < kNoTimeLimit
                          ? task_.max_episode_steps
                          : std::max<int64_t>(kShortestCap, std::llround(2 * training_length));
  double squared_deviations = 0;
  for (int64_t first = 0; first < request.episodes; first += kRound) {
    const int64_t count = std::min(kRound, request.episodes - first);
    std::vector<double> outcomes(width * count);
    std::atomic<int64_t> next = ranks_.rank();
    std::atomic<bool> failed = false;
    pool_.for_each(request.watch || request.recording != nullptr ? 1 : std::ssize(workers_),
                   [&](int64_t worker) {
                     EnvironmentRunner& runner = workers_[worker];
                     try {
                       for (int64_t i = 0;
                            (i = next.fetch_add(ranks_.size())) < count && !failed;) {
                         runner.restart(Random(seed_, request.purpose, first + i));
                         play(runner, actor, normalizer, request, cap, failed,
                              std::span(outcomes).subspan(width * i, width));
                       }
                     } catch (...) {
                       failed = true;
                       throw;
                     }
                   });
    ranks_.sum(outcomes);
    for (int64_t i = 0; i < count; ++i) {  // Welford's update
      const std::span outcome = std::span(outcomes).subspan(width * i, width);
      const auto seen = static_cast<double>(++result.episodes);
      const double deviation = outcome[kReturn] - result.return_mean;
      result.return_mean += deviation / seen;
      squared_deviations += deviation * (outcome[kReturn] - result.return_mean);
      result.length_mean += (outcome[kLength] - result.length_mean) / seen;
      result.divergences += std::llround(outcome[kDiverged]);
      result.unfinished += std::llround(outcome[kUnfinished]);
      std::ranges::transform(channel_sums, outcome.subspan(kFirstSum), channel_sums.begin(),
                             std::plus());
    }
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    result.channels.set(columns[i], channel_sums[i] / static_cast<double>(result.episodes));
  }
  if (!std::isfinite(result.return_mean) && !request.lenient)
    throw Error(
        concat(task_.name, ": a reward or an observation in the evaluation is NaN or infinite"));
  if (result.unfinished > 0 && ranks_.rank() == 0 && !std::exchange(has_warned_, true)) {
    warn(concat(task_.name, " has no time limit, so the evaluation stopped ", result.unfinished,
                " of ", counted(result.episodes, "episode"), " after ", with_commas(cap),
                " steps; env.max_episode_steps sets a limit"));
  }
  result.return_std = std::sqrt(squared_deviations / static_cast<double>(result.episodes));
  return result;
}

}  // namespace keel
