#pragma once

#include <keel/samplers/collector.h>

namespace keel {

/// The run's statistics, with the collector that suits the task. It fills one batch from this
/// rank's share of the environments. Each has its own random stream and its own rows, so the batch
/// is the same at any thread count.
class Sampler {
 public:
  using MakeCollector = std::function<std::unique_ptr<Collector>(RunStatistics&)>;

  /// `spaces` are the task's, and `batch` must have the `header` of these options. A tensor
  /// simulator needs `own_collector`.
  Sampler(const SamplerOptions& options, const Task& task, const Spaces& spaces, HostBatch& batch,
          uint64_t seed, ThreadPool& pool, Collectives& ranks,
          const MakeCollector& own_collector = {});
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  /// That of one rank's batch. Throws InputError if its rows do not divide, or cannot fit in
  /// memory.
  static BatchHeader header(const SamplerOptions& options, const Task& task,
                            const Collectives& ranks);

  /// Overwrites the batch, and returns the episode statistics of all ranks.
  Metrics collect(const Actor& actor) { return collector_->collect(actor); }

  /// The shared state, and this rank's own.
  void visit(const State& state);
  /// This rank's own: that of its environments.
  void visit_environments(const State& state) { collector_->visit(state); }
  [[nodiscard]] bool restores_episodes() const { return collector_->restores_episodes(); }

  RunStatistics statistics;

 private:
  std::unique_ptr<Collector> collector_;
};

}  // namespace keel
