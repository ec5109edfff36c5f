#include <keel/samplers/evaluator.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

namespace keel {
namespace {

// Returns whether the simulation diverged.
bool play(EnvironmentRunner& episode, const Actor& actor, const Normalizer& normalizer,
          const Evaluator::Request& request, const std::atomic<bool>& failed) {
  std::vector<float> observation(episode.spaces().observation.size());
  std::vector<float> action(episode.spaces().action.size());
  while (!failed && (!request.watch || request.watch(episode.environment()))) {
    normalizer.apply(episode.observation(), observation);
    actor.act(observation, request.stochastic ? &episode.random() : nullptr, action);
    const Step step = episode.step(action);
    if (step.terminated || step.truncated) return step.diverged;
  }
  return false;
}

}  // namespace

Evaluator::Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks)
    : seed_(seed), pool_(pool), ranks_(ranks) {
  workers_.reserve(pool.threads());
  for (int i = 0; i < pool.threads(); ++i) workers_.emplace_back(task, Random(seed, "idle"));
}

// Episodes run in rounds, and each round is summed in episode order, so neither memory nor the
// result's last bits depend on how many there are or on who played them.
Evaluation Evaluator::run(const Actor& actor, const Normalizer& normalizer,
                          const Request& request) {
  constexpr int64_t kRound = 256;
  Evaluation result;
  double squared_deviations = 0;
  std::atomic<int64_t> divergences = 0;
  for (int64_t first = 0; first < request.episodes; first += kRound) {
    const int64_t count = std::min(kRound, request.episodes - first);
    std::array<double, 2 * kRound> outcomes{};
    std::atomic<int64_t> next = ranks_.rank();
    std::atomic<bool> failed = false;
    pool_.for_each(request.watch ? 1 : std::ssize(workers_), [&](int64_t worker) {
      EnvironmentRunner& episode = workers_[worker];
      try {
        for (int64_t i = 0; (i = next.fetch_add(ranks_.size())) < count && !failed;) {
          episode.restart(Random(seed_, request.purpose, first + i));
          if (play(episode, actor, normalizer, request, failed)) ++divergences;
          outcomes[2 * i] = episode.total_reward();
          outcomes[2 * i + 1] = static_cast<double>(episode.length());
        }
      } catch (...) {
        failed = true;
        throw;
      }
    });
    ranks_.sum(std::span(outcomes).first(2 * count));
    for (int64_t i = 0; i < count; ++i) {  // Welford's update
      const auto seen = static_cast<double>(++result.episodes);
      const double deviation = outcomes[2 * i] - result.return_mean;
      result.return_mean += deviation / seen;
      squared_deviations += deviation * (outcomes[2 * i] - result.return_mean);
      result.length_mean += (outcomes[2 * i + 1] - result.length_mean) / seen;
    }
  }
  auto all_divergences = static_cast<double>(divergences);
  ranks_.sum(std::span(&all_divergences, 1));
  result.divergences = std::llround(all_divergences);
  result.return_std = std::sqrt(squared_deviations / static_cast<double>(result.episodes));
  return result;
}

}  // namespace keel
