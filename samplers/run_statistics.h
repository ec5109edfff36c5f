#pragma once

#include <keel/core/collectives.h>
#include <keel/core/host_batch.h>
#include <keel/core/metrics.h>
#include <keel/samplers/reward_scaler.h>
#include <keel/samplers/sampler_options.h>

namespace keel {

/// What a run has measured of its task: the scales of its observations and rewards, and the steps
/// that it has taken. Every rank holds the same.
class RunStatistics {
 public:
  /// One batch's sums for each normaliser, over all ranks.
  struct Sums {
    Normalizer::Tally observations;
    Normalizer::Tally critic_observations;
    Normalizer::Tally returns;
  };

  RunStatistics(const SamplerOptions& options, const Spaces& spaces, HostBatch& batch,
                Collectives& ranks);

  /// Counts the batch's steps, and scales its rewards. `episodes` are those that ended in it.
  void end_batch(Sums sums, const Metrics& episodes);
  /// Throws RefusedBatch, on every rank, if an observation or reward of that batch is not finite.
  void require_finite() const;
  /// Merges that batch into the normalisers. Until then they are frozen. Returns the drift of the
  /// policy's observations.
  std::vector<double> accept();

  /// Over all ranks.
  [[nodiscard]] int64_t steps() const { return steps_; }
  /// The highest mean length that the episodes which ended in one batch have had.
  [[nodiscard]] double episode_length() const { return episode_length_; }

  /// That of the last batch which was accepted, or 0 before the first.
  [[nodiscard]] double autocorrelation() const { return autocorrelation_; }

  /// The next two are parts of this.
  void visit(const State& state);
  void visit_normalizers(const State& state);
  void visit_critic_normalizer(const State& state);

  Normalizer observations;
  /// Only if the critic has observations of its own.
  std::optional<Normalizer> critic_observations;
  RewardScaler returns;
  /// That of the return which scales rewards.
  double discount;

 private:
  void penalize_divergences();

  HostBatch& batch_;
  Collectives& ranks_;
  Sums sums_;
  int64_t steps_ = 0;
  double episode_length_ = 0;
  double autocorrelation_ = 0;
};

}  // namespace keel
