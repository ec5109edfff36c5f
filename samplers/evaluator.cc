#include <keel/samplers/evaluator.h>

#include <algorithm>
#include <atomic>
#include <cmath>

namespace keel {
namespace {

// Returns whether the simulation diverged.
bool play(EnvironmentRunner& runner, const Actor& actor, const Normalizer& normalizer,
          const Evaluator::Request& request, const std::atomic<bool>& failed) {
  std::vector<float> observation(runner.spaces().observation.size());
  std::vector<float> action(runner.spaces().action.size());
  while (!failed && (!request.watch || request.watch(runner.environment()))) {
    normalizer.apply(runner.observation(), observation);
    actor.act(observation, request.stochastic ? &runner.random() : nullptr, action);
    if (request.recording != nullptr) request.recording->before_step(runner);
    const Step step = runner.step(action, actor.units);
    if (request.recording != nullptr) request.recording->after_step(runner, step);
    if (step.terminated || step.truncated) return step.diverged;
  }
  return false;
}

}  // namespace

Evaluator::Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks)
    : task_(task), seed_(seed), pool_(pool), ranks_(ranks) {
  if (!task.make) return;
  workers_.reserve(pool.threads());
  for (int i = 0; i < pool.threads(); ++i) workers_.emplace_back(task, Random(seed, "idle"));
}

// Episodes run in rounds, and each round is summed in episode order, so neither memory nor the
// result's last bits depend on how many there are or on who played them.
Evaluation Evaluator::run(const Actor& actor, const Normalizer& normalizer,
                          const Request& request) {
  // A VectorEnvironment stays on this thread, and may be costly or impossible to make.
  if (workers_.empty()) workers_.emplace_back(task_, Random(seed_, "idle"));
  constexpr int64_t kRound = 256;
  Evaluation result;
  const std::vector<std::string> columns = workers_.front().spaces().channels.columns();
  std::vector<double> channel_sums(columns.size());
  const int64_t width = 2 + std::ssize(columns);  // An episode's return, length and channels.
  double squared_deviations = 0;
  std::atomic<int64_t> divergences = 0;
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
                         if (play(runner, actor, normalizer, request, failed)) ++divergences;
                         outcomes[width * i] = runner.total_reward();
                         outcomes[width * i + 1] = static_cast<double>(runner.length());
                         std::ranges::copy(runner.channel_sums(), outcomes.begin() + width * i + 2);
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
      const double deviation = outcome[0] - result.return_mean;
      result.return_mean += deviation / seen;
      squared_deviations += deviation * (outcome[0] - result.return_mean);
      result.length_mean += (outcome[1] - result.length_mean) / seen;
      std::ranges::transform(channel_sums, outcome.subspan(2), channel_sums.begin(), std::plus());
    }
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    result.channels.set(columns[i], channel_sums[i] / static_cast<double>(result.episodes));
  }
  auto all_divergences = static_cast<double>(divergences);
  ranks_.sum(std::span(&all_divergences, 1));
  result.divergences = std::llround(all_divergences);
  result.return_std = std::sqrt(squared_deviations / static_cast<double>(result.episodes));
  return result;
}

}  // namespace keel
