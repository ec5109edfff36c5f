#pragma once

#include <span>

#include <keel/core/random.h>
#include <keel/core/spaces.h>

namespace keel {

/// A snapshot of a policy that chooses actions on the CPU, for collecting and evaluating.
class Actor {
 public:
  virtual ~Actor() = default;

  /// Samples an action with random numbers from `noise`, or takes the most likely one if that is
  /// null. The observation is normalised, and the action need not be within bounds. Many threads
  /// call this at once.
  virtual void act(std::span<const float> observation, Random* noise,
                   std::span<float> action) const = 0;

  /// The same for a row of `observations` and of `actions` for each entry of `noise`. Override it
  /// if one pass over all rows is faster.
  virtual void act_on_rows(std::span<const float> observations, std::span<Random* const> noise,
                           std::span<float> actions) const {
    const size_t inputs = observations.size() / noise.size();
    const size_t outputs = actions.size() / noise.size();
    for (size_t row = 0; row < noise.size(); ++row) {
      act(observations.subspan(row * inputs, inputs), noise[row],
          actions.subspan(row * outputs, outputs));
    }
  }

  /// Those of its actions, and so of a batch's.
  ActionUnits units;
};

}  // namespace keel
