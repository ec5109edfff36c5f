#pragma once

#include <cstdint>
#include <vector>

namespace keel {

/// How a row of a batch relates to the row after it.
enum class Ending : uint8_t {
  kNone,        ///< The episode goes on in the next row.
  kCut,         ///< A time limit or the batch's end. The next observation still has a value.
  kTerminated,  ///< The episode is over. Nothing follows.
};

/// One epoch's steps, never padded and allocated once. Each environment owns a run of consecutive
/// rows in time order, whose last is never `Ending::kNone`. Matrices are row-major.
struct Batch {
  Batch(int64_t rows, int64_t observation_size, int64_t action_size)
      : rows(rows),
        observation_size(observation_size),
        action_size(action_size),
        observations(rows * observation_size),
        next_observations(rows * observation_size),
        actions(rows * action_size),
        rewards(rows),
        times(rows),
        endings(rows),
        diverged(rows) {}

  int64_t rows;
  int64_t observation_size;
  int64_t action_size;
  /// Steps taken before this batch, over all ranks. It drives schedules.
  int64_t steps_before = 0;

  std::vector<float> observations;       ///< Normalised, as the actor saw them.
  std::vector<float> next_observations;  ///< What the step led to, before any reset.
  std::vector<float> actions;            ///< As sampled, not clipped.
  std::vector<float> rewards;            ///< Normalised.
  std::vector<float> times;              ///< Steps since the episode began.
  std::vector<Ending> endings;
  /// 1 where the simulation blew up. Such a row is terminated, and has the batch's lowest reward,
  /// or 0 if that is lower.
  std::vector<uint8_t> diverged;
};

}  // namespace keel
