#pragma once

#include <span>

#include <keel/core/errors.h>
#include <keel/core/random.h>
#include <keel/core/spaces.h>

namespace keel {

/// A snapshot of a policy that chooses actions on the CPU, for collecting and evaluating.
class Actor {
 public:
  /// Some states, a row each. Images and masks are empty unless the task declares them.
  struct Inputs {
    std::span<const float> observations;
    std::span<const uint8_t> images{};  ///< Each row has all of its images, one after another.
    std::span<const uint8_t> action_masks{};  ///< 1 for each allowed logit, and else 0.
    /// `memory_size` numbers a row, which are 0 at an episode's start. Acting updates them.
    std::span<float> memory{};
    /// Empty, or a standard normal number for each of a row's actions, correlated in time. A
    /// Gaussian policy explores better if it takes its noise from these.
    std::span<const float> normals{};
  };

  virtual ~Actor() = default;

  /// Samples an action with random numbers from `noise`, or takes the most likely one if that is
  /// null. The observation is normalised, and the action need not be within bounds. Many threads
  /// call this at once.
  virtual void act(std::span<const float> observation, Random* noise,
                   std::span<float> action) const = 0;

  /// The same for a row of `inputs` and of `actions` for each entry of `noise`. Override it if one
  /// pass over all rows is faster, or to take images, masks or memory.
  virtual void act_on_rows(const Inputs& inputs, std::span<Random* const> noise,
                           std::span<float> actions) const {
    if (!inputs.images.empty() || !inputs.action_masks.empty() || !inputs.memory.empty())
      throw InputError(
          "for images, action masks or memory, a policy's own actor must override act_on_rows");
    const size_t width = inputs.observations.size() / noise.size();
    const size_t outputs = actions.size() / noise.size();
    for (size_t row = 0; row < noise.size(); ++row) {
      act(inputs.observations.subspan(row * width, width), noise[row],
          actions.subspan(row * outputs, outputs));
    }
  }

  /// Those of its actions, and so of a batch's.
  ActionUnits units;
  /// The width of its recurrent state, or 0 if it has none.
  int64_t memory_size = 0;

 protected:
  void require_memory_of(const Inputs& inputs, size_t rows) const {
    if (inputs.memory.size() == rows * memory_size) return;
    throw InputError("this policy is recurrent, so call act_on_rows with each row's memory");
  }
};

}  // namespace keel
