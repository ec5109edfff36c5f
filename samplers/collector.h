#pragma once

#include <keel/core/actor.h>
#include <keel/core/thread_pool.h>
#include <keel/samplers/batch_recorder.h>

namespace keel {

/// Steps a rank's environments into its batch.
class Collector {
 public:
  virtual ~Collector() = default;

  /// Overwrites the batch, and returns the episode statistics of all ranks.
  virtual Metrics collect(const Actor& actor) = 0;
  /// Each environment's state goes under its `scope_of`.
  virtual void visit(const State& state) = 0;
  /// Whether loading brings back the episodes that were going on. If not, it starts new ones.
  [[nodiscard]] virtual bool restores_episodes() const = 0;
};

/// Environment N, counted over all ranks, has the same random stream under the two collectors
/// below.
inline Random stream_of(uint64_t seed, const BatchRecorder& recorder, int64_t environment) {
  return {seed, "environment",
          static_cast<uint64_t>(recorder.batch().first_environment + environment)};
}

inline State scope_of(const State& state, const BatchRecorder& recorder, int64_t environment) {
  return state.scope("env" + std::to_string(recorder.batch().first_environment + environment));
}

/// Shares separate `Environment`s out among the threads of `pool`.
std::unique_ptr<Collector> make_threaded_collector(const Task& task, uint64_t seed,
                                                   BatchRecorder recorder, ThreadPool& pool);

/// Steps one `VectorEnvironment` on the calling thread, with the actor run on all its rows at once.
std::unique_ptr<Collector> make_lockstep_collector(const Task& task, uint64_t seed,
                                                   BatchRecorder recorder);

}  // namespace keel
