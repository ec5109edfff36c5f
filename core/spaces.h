#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace keel {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Bounds for each element of a vector. They may be infinite.
struct Box {
  std::vector<double> low;
  std::vector<double> high;

  /// `size` elements in [-limit, limit].
  static Box symmetric(int64_t size, double limit = kInfinity) {
    return {std::vector<double>(size, -limit), std::vector<double>(size, limit)};
  }
  [[nodiscard]] int64_t size() const { return std::ssize(low); }
};

/// What an environment shows and takes.
struct Spaces {
  Box observation;
  Box action;
  /// 0 if actions are continuous. Otherwise an action is one whole number below `choices`.
  int choices = 0;

  static Spaces discrete(const Box& observation, int choices) {
    return {observation, {{0}, {choices - 1.0}}, choices};
  }
};

}  // namespace keel
