#pragma once

#include <keel/samplers/episode_totals.h>
#include <keel/samplers/episode_tracker.h>
#include <keel/samplers/run_statistics.h>
#include <keel/samplers/stagger.h>

namespace keel {

/// Turns steps into a batch, whichever collector takes them. It normalises them, and writes their
/// rows. Environments are numbered within the rank. Calls for different ones may come from
/// different threads, and in any order, with the same result.
class BatchRecorder {
 public:
  BatchRecorder(const SamplerOptions& options, const Spaces& spaces, HostBatch& batch,
                RunStatistics& statistics, Collectives& ranks);

  void begin_batch();
  /// Call it before a step. Returns the normalised observation to act on.
  std::span<const float> begin_step(int64_t environment, const EpisodeTracker& episode);
  /// The policy's recurrent state in one environment, and in all, for the actor to update.
  [[nodiscard]] std::span<float> memory(int64_t environment) {
    return memory().subspan(environment * batch_.memory_size, batch_.memory_size);
  }
  [[nodiscard]] std::span<float> memory() { return memory_; }
  /// Call it after `begin_step`. Returns the environment's `Actor::Inputs::normals` for this step.
  std::span<const float> draw_normals(int64_t environment, const EpisodeTracker& episode,
                                      Random& random);
  /// Those of all environments.
  [[nodiscard]] std::span<const float> normals() const { return normals_; }
  /// Whether to abandon an episode that has this `length`, to put it out of step with the others.
  [[nodiscard]] bool should_abandon(int64_t environment, int64_t length) const {
    return slots_[environment].stagger.abandons(length);
  }
  /// Call it after the step, and before any reset. A step beyond an environment's last row gets no
  /// row, but still counts towards its episode. An `abandoned` episode counts for no statistic.
  void end_step(int64_t environment, std::span<const float> action, const Step& step,
                const EpisodeTracker& episode, bool abandoned);
  /// Returns the statistics of the episodes that ended, over all ranks.
  Metrics end_batch();

  [[nodiscard]] int64_t environments() const { return std::ssize(slots_); }
  [[nodiscard]] int64_t rows_left(int64_t environment) const {
    return batch_.rows_per_environment - slots_[environment].rows_done;
  }
  /// The share of the run's steps that have been taken.
  [[nodiscard]] double progress() const;
  [[nodiscard]] const HostBatch& batch() const { return batch_; }
  /// The part of an environment's state that is kept here.
  void visit_environment(int64_t environment, const State& state);
  /// Forgets that part, for an environment that starts again.
  void restart(int64_t environment);

 private:
  struct alignas(64) Slot {
    Stagger stagger;
    std::vector<float> spare_row;
    double discounted_return = 0;
    int64_t rows_done = 0;
  };

  [[nodiscard]] int64_t next_row(int64_t environment) const;
  void write_row(int64_t environment, std::span<const float> action, const Step& step,
                 const EpisodeTracker& episode, bool abandoned);
  void write_bootstrap(int64_t environment, const EpisodeTracker& episode);

  Collectives& ranks_;
  HostBatch& batch_;
  RunStatistics& statistics_;
  int64_t total_steps_;
  int64_t correlation_steps_;
  double correlation_ = 0;
  std::vector<float> normals_;  // Empty while the noise is white
  std::vector<Slot> slots_;
  std::vector<float> memory_;
  Tallies observation_tallies_;
  Tallies critic_tallies_;
  Tallies return_tallies_;
  EpisodeTotals episodes_;
};

}  // namespace keel
