#pragma once

#include <functional>

#include <keel/core/options.h>
#include <keel/optimizers/conjugate_gradients.h>

namespace keel {

struct LineSearchOptions {
  int trials = 10;
  double shrink = 0.8;

  void declare(OptionReader& reader) {
    reader.add("line_search_trials", trials, "Most step lengths to try", at_least(1));
    reader.add("line_search_shrink", shrink, "Ratio of each step length to the last", above(0, 1));
  }
};

/// What some new parameters would do, compared with the current ones.
struct Trial {
  double improvement = 0;
  double kl = 0;
};

struct StepSummary {
  bool accepted = false;
  /// Trials that failed.
  int backtracks = 0;
  /// The accepted trial, or zeros.
  Trial trial{};
};

using Judge = std::function<Trial(const Tensor& candidate)>;

/// Scales `direction` so that the quadratic model of the KL is `max_kl`, and shrinks it until the
/// objective improves with a true KL within that limit. Trials are made on copies, so `parameters`
/// changes only on success, and keeps its exact bits on failure or an exception.
StepSummary line_search(const Tensor& parameters, const CgSummary& direction, double max_kl,
                        const Judge& judge, const LineSearchOptions& options = {});

/// Takes that first step without a search, unless its outcome is not finite.
StepSummary natural_step(const Tensor& parameters, const CgSummary& direction, double max_kl,
                         const Judge& judge);

}  // namespace keel
