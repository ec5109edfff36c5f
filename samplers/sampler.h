#pragma once

#include <keel/core/actor.h>
#include <keel/core/batch.h>
#include <keel/core/collectives.h>
#include <keel/core/metrics.h>
#include <keel/core/thread_pool.h>
#include <keel/samplers/environment_runner.h>
#include <keel/samplers/normalizer.h>
#include <keel/samplers/sampler_options.h>

namespace keel {

/// Fills one batch from this rank's share of the environments. Each has its own random stream and
/// its own rows, so the batch is the same at any thread count.
class Sampler {
 public:
  Sampler(const SamplerOptions& options, const Task& task, uint64_t seed, ThreadPool& pool,
          Collectives& ranks);

  /// The rows of one rank's batch. Throws InputError if they do not divide, or cannot fit in
  /// memory.
  static int64_t rows(const SamplerOptions& options, const Task& task, const Collectives& ranks);

  /// Overwrites the batch, and returns the episode statistics of all ranks.
  Metrics collect(const Actor& actor);
  [[nodiscard]] const Batch& batch() const { return batch_; }
  /// Throws RefusedBatch, on every rank, if the batch holds a number that is not finite.
  void require_finite() const;
  /// Merges the last batch into the normalisers. Until then they are frozen.
  void accept();

  [[nodiscard]] const Normalizer& observation_normalizer() const { return observations_; }
  /// Steps taken so far, over all ranks.
  [[nodiscard]] int64_t steps() const { return steps_; }
  /// Environments are named by their index over all ranks, and each rank visits its own.
  void visit(const State& state);

 private:
  // Sums over a batch, which add up over environments and ranks.
  enum Total : uint8_t { kEpisodes, kReturns, kLengths, kDivergences, kTotals };

  struct alignas(64) Slot {
    EnvironmentRunner episode;
    double discounted_return = 0;
    int64_t rows_done = 0;
    std::vector<double> totals{};
    Normalizer::Tally observations{};
    Normalizer::Tally returns{};
  };

  void run_slots(const Actor& actor);
  void take_step(Slot& slot, const Actor& actor);
  [[nodiscard]] std::vector<double> add_up(std::vector<double> Slot::* field) const;
  void scale_rewards();
  void penalize_divergences();

  SamplerOptions options_;
  ThreadPool& pool_;
  Collectives& ranks_;
  int64_t rows_per_slot_;
  std::vector<Slot> slots_;
  Batch batch_;
  Normalizer observations_;
  Normalizer returns_;
  Normalizer::Tally pending_observations_;
  Normalizer::Tally pending_returns_;
  int64_t steps_ = 0;
};

}  // namespace keel
