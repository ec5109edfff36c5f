#pragma once

#include <keel/samplers/collector.h>

namespace keel {

/// A recorder, with the collector that suits the task. It fills one batch from this rank's share of
/// the environments. Each has its own random stream and its own rows, so the batch is the same at
/// any thread count.
class Sampler : public BatchRecorder {
 public:
  Sampler(const SamplerOptions& options, const Task& task, uint64_t seed, ThreadPool& pool,
          Collectives& ranks);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  /// The rows of one rank's batch. Throws InputError if they do not divide, or cannot fit in
  /// memory.
  static int64_t rows(const SamplerOptions& options, const Task& task, const Collectives& ranks);

  /// Overwrites the batch, and returns the episode statistics of all ranks.
  Metrics collect(const Actor& actor);

  /// The shared state, and this rank's own.
  void visit(const State& state);
  /// This rank's own: that of its environments.
  void visit_environments(const State& state) { collector_->visit(state); }
  [[nodiscard]] bool restores_episodes() const { return collector_->restores_episodes(); }

 private:
  Sampler(const SamplerOptions& options, const Task& task, const Spaces& spaces, uint64_t seed,
          ThreadPool& pool, Collectives& ranks);

  std::unique_ptr<Collector> collector_;
};

}  // namespace keel
