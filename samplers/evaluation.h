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
  /// Episodes of a task with no time limit that the evaluation had to stop.
  int64_t unfinished = 0;
  /// The mean sum per episode of each channel, as `cost/NAME` and `info/NAME`. Each cost also has
  /// `cost_share/NAME`, the share of all steps in which it is above 0 or the simulation blew up,
  /// and `cost_peak/NAME`, its highest value in one step.
  Metrics channels{};

  /// All of these, under the names that `keel eval --json` gives them.
  [[nodiscard]] Metrics metrics() const {
    return Metrics{{"return_mean", return_mean}, {"return_std", return_std},
                   {"length_mean", length_mean}, {"episodes", episodes},
                   {"divergences", divergences}, {"unfinished", unfinished}}
        .merge(channels);
  }
  /// One cost's figures, in words.
  [[nodiscard]] std::string describe_cost(const std::string& name) const;
};

}  // namespace keel
