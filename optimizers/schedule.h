#pragma once

#include <algorithm>

#include <keel/core/options.h>

namespace keel {

/// Linear decay to a floor. It has its own length, so extending a run does not change its past.
struct Decay {
  int64_t steps = 0;
  double floor = 0.1;

  void declare(OptionReader& reader) {
    reader.add("decay_steps", steps,
               "Steps over which the step size (learning rate or KL limit) falls; 0 is never",
               at_least(0));
    reader.add("decay_floor", floor, "Fraction of the step size left after decay", above(0, 1));
  }

  /// The fraction left after `taken` environment steps.
  [[nodiscard]] double at(int64_t taken) const {
    if (steps == 0) return 1;
    const double progress = std::min(1.0, static_cast<double>(taken) / static_cast<double>(steps));
    return (1 - progress) + progress * floor;
  }
};

}  // namespace keel
