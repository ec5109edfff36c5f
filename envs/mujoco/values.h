#pragma once

#include <span>

namespace keel {

using Values = std::span<const double>;

inline double sum_of_squares(Values values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

}  // namespace keel
