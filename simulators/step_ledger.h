#pragma once

#include <keel/core/random.h>
#include <keel/samplers/episode_totals.h>
#include <keel/samplers/run_statistics.h>

namespace keel {

/// The host's side of collecting from a TensorSimulator. Once a batch, it reads the figures of all
/// steps, follows the episodes, and writes each row's reward, ending, time and costs.
///
/// Some steps are no transitions: a reset that takes a step of its own, and the steps of an
/// environment that has blown up. Each of their rows becomes a copy of a random sound one, cut
/// after that one step, so an algorithm need not know of them.
class StepLedger {
 public:
  /// One step's figures. Its costs and info values follow the first three, and the last two say
  /// whether the observations after it, and the final ones, are sound.
  enum Figure : uint8_t { kReward, kTerminated, kTruncated, kFirstChannel };
  /// A number beyond this is taken for a simulation that has blown up, as in MuJoCo.
  static constexpr float kLargest = 1e10;

  /// Which states the device is to put where. Step t of environment i has the index t × count + i.
  struct Plan {
    std::vector<int64_t> rows;  ///< The step of each row.
    /// The rows that may enter running statistics. It is empty if all may, or if none is sound.
    std::vector<int64_t> trusted;
    bool is_sound = true;  ///< Whether any row is.
  };

  StepLedger(const Channels& channels, HostBatch& batch, RunStatistics& statistics,
             bool resets_in_next_step);

  /// `ages` and `is_sound` have a number for each environment.
  void start(std::span<const float> ages, std::span<const float> is_sound);
  /// `figures` is [steps, environments, figures]. The rewards' sums go to `returns`.
  Plan write(std::span<const float> figures, Random random, Normalizer::Tally& returns);
  /// The statistics of the episodes that ended in those steps, over all ranks.
  Metrics episodes(Collectives& ranks) { return episodes_.end_batch(ranks); }

 private:
  // A simulation gives huge numbers for some steps before it gives a NaN.
  static constexpr int64_t kLeadUp = 8;

  enum class Use : uint8_t { kTrusted, kSuspect, kIdle };

  struct Slot {
    int64_t length = 0;
    double total_reward = 0;
    std::vector<double> channel_sums{};
    double discounted_return = 0;
    bool is_whole = true;   // Whether the episode counts for the statistics
    bool is_sound = true;   // Whether its observation is
    int64_t probation = 0;  // Sound steps that it must still take, after a failure
    bool has_failed = false;
    bool awaits_reset = false;

    void begin_episode();
  };

  void write_row(Slot& slot, int64_t row, std::span<const float> figures);
  void mark_with_lead_up(int64_t row, Use use);
  void confine_suspects(std::span<float> column) const;
  void count_returns(Normalizer::Tally& returns);
  Plan fill_idle_rows(Random& random);

  HostBatch& batch_;
  RunStatistics& statistics_;
  bool resets_in_next_step_;
  size_t channels_;
  std::vector<Slot> slots_;
  std::vector<Use> uses_;
  EpisodeTotals episodes_;
};

}  // namespace keel
