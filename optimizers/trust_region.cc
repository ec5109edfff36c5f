#include <keel/optimizers/trust_region.h>

#include <cmath>

namespace keel {
namespace {

double length_for(double kl, const CgSummary& direction) {
  return std::sqrt(2 * kl / direction.curvature);
}

StepSummary search(const Tensor& parameters, const Tensor& direction, double length,
                   const Measure& measure, const AcceptanceTest& accept,
                   const LineSearchOptions& options) {
  if (!(length > 0 && length < std::numeric_limits<float>::max())) return {};
  const Tensor start = parameters.detach();
  for (int failed = 0; failed < options.trials; ++failed, length *= options.shrink) {
    // On an accelerator it rounds as ReplayedStep does.
    const Tensor candidate =
        start.is_cpu() ? start.add(direction, length) : direction.mul(length).add_(start);
    const Trial trial = measure(candidate);
    if (std::isfinite(trial.improvement) && std::isfinite(trial.kl) && accept(candidate, trial)) {
      start.copy_(candidate);
      return {.accepted = true, .backtracks = failed, .trial = trial};
    }
  }
  return {.backtracks = options.trials};
}

}  // namespace

StepSummary backtrack(const Tensor& parameters, const Tensor& step, const Measure& measure,
                      const AcceptanceTest& accept, const LineSearchOptions& options) {
  return search(parameters, step.detach(), 1, measure, accept, options);
}

StepSummary line_search(const Tensor& parameters, const CgSummary& direction, double max_kl,
                        const Measure& measure, const LineSearchOptions& options) {
  const auto accept = [&](const Tensor&, const Trial& trial) {
    return trial.improvement > 0 && trial.kl <= max_kl;
  };
  return search(parameters, direction.solution, length_for(max_kl, direction), measure, accept,
                options);
}

StepSummary natural_step(const Tensor& parameters, const CgSummary& direction, double max_kl,
                         const Measure& measure) {
  const auto accept = [](const Tensor&, const Trial&) { return true; };
  return search(parameters, direction.solution, length_for(max_kl, direction), measure, accept,
                {.trials = 1});
}

}  // namespace keel
