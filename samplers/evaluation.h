#pragma once

#include <cstdint>

#include <keel/core/metrics.h>

namespace keel {

/// Results over whole episodes. Returns are sums of the task's own rewards: not discounted, and not
/// normalised.
struct Evaluation {
  double return_mean = 0;
  double return_std = 0;
  double length_mean = 0;
  int64_t episodes = 0;
  /// Episodes that ended because the simulation blew up. Their returns count only the steps before.
  int64_t divergences = 0;
  /// The mean sum per episode of each channel, as `cost/NAME` and `info/NAME`.
  Metrics channels{};
};

}  // namespace keel
