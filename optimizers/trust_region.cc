#include <keel/optimizers/trust_region.h>

#include <cmath>

namespace keel {
namespace {

StepSummary search(const Tensor& parameters, const CgSummary& direction, double max_kl,
                   const Judge& judge, const LineSearchOptions& options,
                   const std::function<bool(const Trial&)>& acceptable) {
  double length = std::sqrt(2 * max_kl / direction.curvature);
  if (!(length > 0 && length < std::numeric_limits<float>::max())) return {};
  const Tensor start = parameters.detach();
  for (int failed = 0; failed < options.trials; ++failed, length *= options.shrink) {
    const Tensor candidate = start.add(direction.solution, length);
    const Trial trial = judge(candidate);
    if (std::isfinite(trial.improvement) && std::isfinite(trial.kl) && acceptable(trial)) {
      start.copy_(candidate);
      return {.accepted = true, .backtracks = failed, .trial = trial};
    }
  }
  return {.backtracks = options.trials};
}

}  // namespace

StepSummary line_search(const Tensor& parameters, const CgSummary& direction, double max_kl,
                        const Judge& judge, const LineSearchOptions& options) {
  return search(parameters, direction, max_kl, judge, options,
                [&](const Trial& trial) { return trial.improvement > 0 && trial.kl <= max_kl; });
}

StepSummary natural_step(const Tensor& parameters, const CgSummary& direction, double max_kl,
                         const Judge& judge) {
  return search(parameters, direction, max_kl, judge, {.trials = 1},
                [](const Trial&) { return true; });
}

}  // namespace keel
