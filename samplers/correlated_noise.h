#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <keel/core/random.h>

namespace keel {

/// How much of one step's action noise the next keeps, at that `progress` of the schedule.
///
/// White noise averages out before a slow system answers it, and so explores little. A system that
/// forgets its state within a step or two needs no help, and a lasting push would only topple it.
inline double noise_correlation(double autocorrelation, double progress) {
  constexpr double kHighest = 0.9;
  return std::clamp(2 * autocorrelation - 1, 0.0, kHighest) * std::max(0.0, 1 - progress);
}

/// Takes one step of an autoregressive process whose every value is standard normal.
inline void advance_normals(std::span<float> normals, double correlation, Random& random) {
  const double fresh = std::sqrt(1 - correlation * correlation);
  for (float& normal : normals)
    normal = static_cast<float>(correlation * normal + fresh * random.normal());
}

}  // namespace keel
