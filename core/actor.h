#pragma once

#include <span>

#include <keel/core/random.h>

namespace keel {

/// A frozen copy of a policy that acts on the CPU, one observation at a time.
class Actor {
 public:
  virtual ~Actor() = default;

  /// Samples with `noise`, or takes the most likely action if it is null. Many threads call this
  /// at once. The observation is normalised, and the action is not clipped.
  virtual void act(std::span<const float> observation, Random* noise,
                   std::span<float> action) const = 0;
};

}  // namespace keel
