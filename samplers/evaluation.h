#pragma once

#include <cstdint>

namespace keel {

/// Raw, undiscounted results over whole episodes.
struct Evaluation {
  double return_mean = 0;
  double return_std = 0;
  double length_mean = 0;
  int64_t episodes = 0;
};

}  // namespace keel
