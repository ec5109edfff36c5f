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
    /// If set, a NaN or an infinity from the task gives a `return_mean` of NaN instead of an Error.
    bool lenient = false;
  };

  static constexpr int64_t kShortestCap = 10'000;

  Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks);

  /// Makes the environments now, if `run` has not yet.
  void prepare();
  /// Ranks share the episodes, and all get the result. If the task has no time limit, an episode is
  /// stopped after `kShortestCap` steps or twice `training_length`, whichever is more.
  Evaluation run(const Actor& actor, const Normalizer& normalizer, const Request& request,
                 double training_length = 0);

 private:
  Task task_;
  uint64_t seed_;
  ThreadPool& pool_;
  Collectives& ranks_;
  std::vector<EnvironmentRunner> workers_;
  bool has_warned_ = false;
};

}  // namespace keel
