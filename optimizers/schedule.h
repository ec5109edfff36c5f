#pragma once

#include <algorithm>

#include <keel/core/options.h>

namespace keel {

/// A multiplier for a learning rate or KL limit. It falls linearly from 1 to `floor` over `steps`
/// environment steps, then stays there. With `kWholeRun`, `declare` makes that the run's length.
struct Decay {
  int64_t steps = 0;
  double floor = 0.1;

  void declare(OptionReader& reader) {
    reader.add_length(
        "decay_steps", steps,
        "Environment steps of linear decay of the learning rate or KL limit; 0 disables it");
    reader.add("decay_floor", floor,
               "Final learning rate or KL limit after decay, as a fraction of the initial one",
               above(0, 1));
  }

  /// The multiplier after `taken` environment steps.
  [[nodiscard]] double at(int64_t taken) const {
    if (steps <= 0) return 1;
    const double progress = std::min(1.0, static_cast<double>(taken) / static_cast<double>(steps));
    return (1 - progress) + progress * floor;
  }
};

}  // namespace keel
