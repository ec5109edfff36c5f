#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <keel/core/collectives.h>

namespace keel {

inline bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// Sums that each environment keeps for itself. They are added in the environments' order, so the
/// result is the same whichever threads took the steps.
class Tallies {
 public:
  explicit Tallies(int64_t environments) : own_(environments) {}

  void reset(const std::vector<double>& zeros) { std::ranges::fill(own_, zeros); }
  std::vector<double>& operator[](int64_t environment) { return own_[environment]; }

  /// Over all environments of all ranks.
  [[nodiscard]] std::vector<double> sum(Collectives& ranks) const {
    std::vector<double> total(own_.front().size());
    for (const std::vector<double>& own : own_)
      std::ranges::transform(total, own, total.begin(), std::plus());
    if (!total.empty()) ranks.sum(total);
    return total;
  }

 private:
  std::vector<std::vector<double>> own_;
};

}  // namespace keel
