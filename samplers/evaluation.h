#pragma once

#include <cstdint>

namespace keel {

/// Raw, undiscounted results over whole episodes.
struct Evaluation {
  double return_mean = 0;
  double return_std = 0;
  double length_mean = 0;
  int64_t episodes = 0;
  /// Episodes that ended because the simulation blew up. Their returns count only the steps before.
  int64_t divergences = 0;
};

}  // namespace keel
