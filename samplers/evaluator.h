#pragma once

#include <keel/core/actor.h>
#include <keel/core/collectives.h>
#include <keel/core/thread_pool.h>
#include <keel/samplers/environment_runner.h>
#include <keel/samplers/evaluation.h>
#include <keel/samplers/normalizer.h>
#include <keel/samplers/recording.h>

namespace keel {

/// Plays whole episodes on environments of its own, and keeps only running sums. It changes nothing
/// that training uses.
class Evaluator {
 public:
  struct Request {
    int64_t episodes = 10;
    bool stochastic = false;
    /// With the seed, it fixes the episodes' random streams.
    std::string purpose = "evaluation";
    /// If set, it is called at every state, and the episodes run in turn on the calling thread.
    /// Returning false ends the episode.
    std::function<bool(Environment&)> watch{};
    /// If set, it gets every step, and the episodes likewise run in turn.
    Recording* recording = nullptr;
  };

  Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks);

  /// Ranks share the episodes, and all get the result.
  Evaluation run(const Actor& actor, const Normalizer& normalizer, const Request& request);

 private:
  Task task_;
  uint64_t seed_;
  ThreadPool& pool_;
  Collectives& ranks_;
  std::vector<EnvironmentRunner> workers_;
};

}  // namespace keel
