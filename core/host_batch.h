#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <keel/core/spaces.h>

namespace keel {

/// How a row of a batch relates to the row after it.
enum class Ending : uint8_t {
  kNone,        ///< The episode goes on in the next row.
  kCut,         ///< It goes on in the next batch, or was abandoned to stagger the episodes.
  kTimeLimit,   ///< It was truncated.
  kTerminated,  ///< It is over, and no reward follows.
  kDiverged,    ///< The simulation blew up. The row has the batch's lowest reward, or 0 if lower.
};

/// Whether the rest of the return is estimated from the state that the step led to.
inline bool bootstraps(Ending ending) {
  return ending == Ending::kCut || ending == Ending::kTimeLimit;
}

/// A batch has a row for each step that one rank took in one epoch. Each environment owns
/// `rows_per_environment` consecutive rows in time order, whose last is never `Ending::kNone`.
struct BatchHeader {
  int64_t rows = 0;
  int64_t rows_per_environment = rows;
  int64_t first_environment = 0;
  /// The steps after which a training episode is cut, or 0 if that is not known.
  int64_t time_limit = 0;
  /// The width of the critic's own observations, or 0 if it sees the policy's.
  int64_t critic_observation_size = 0;
  /// The width of the policy's recurrent state, or 0 if it has none.
  int64_t memory_size = 0;
  /// Steps taken before this batch, over all ranks. It drives schedules.
  int64_t steps_before = 0;
  /// A factor for the KL limit, and so for the square of a step's length. It is below 1 if the
  /// batch lacks a rare reward that dwarfs all of its own. With whole steps, the many batches
  /// without that reward would outvote the few with it.
  double kl_share = 1;
  /// How much of an observation is left one step later, from 0 to 1: the median of its numbers'
  /// autocorrelations. It is near 1 for a task whose steps are short beside its motion. Where it
  /// cannot be measured, as for images or a tensor simulator, it keeps this typical value.
  double autocorrelation = 0.95;

  /// The index, over all ranks, of the environment that took a row's step.
  [[nodiscard]] int64_t environment_of(int64_t row) const {
    return first_environment + row / rows_per_environment;
  }
};

/// The host memory of a `Batch`, whose fields these are. Collectors write through these spans, so
/// their threads never call LibTorch.
struct HostBatch : BatchHeader {
  /// The states that one environment's rows bootstrap from, in order. Their number varies.
  struct alignas(64) Bootstraps {
    std::vector<float> numbers;  ///< Of each: its time, observation, and critic's observation.
    std::vector<uint8_t> images;
  };

  /// `allocate` is called once, and returns that many zeroed bytes.
  HostBatch(const BatchHeader& header, const Spaces& spaces,
            const std::function<std::byte*(size_t)>& allocate);

  std::span<float> observations;
  std::span<float> critic_observations;
  std::vector<std::span<uint8_t>> images;
  std::span<uint8_t> action_masks;
  std::span<float> memory;
  std::span<float> times;
  std::span<float> actions;
  std::span<float> rewards;
  std::span<Ending> endings;
  std::vector<std::span<float>> costs;  ///< In the order of `Channels::costs`.
  std::vector<Bootstraps> bootstraps;
  /// Empty, unless a collector fills rows with copies. Then it has the row that each one repeats.
  std::vector<int64_t> originals;
};

}  // namespace keel
