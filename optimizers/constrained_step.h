#pragma once

#include <vector>

#include <keel/optimizers/conjugate_gradients.h>

namespace keel {

/// The solver tries every subset of the constraints.
inline constexpr int kMostConstraints = 8;

/// excess + gradientᵀ x ≤ 0, for a step x.
struct LinearConstraint {
  Tensor gradient;
  double excess = 0;
};

enum class StepCase : uint8_t {
  kRecovery,   ///< No step in the trust region meets every constraint.
  kReturning,  ///< A constraint is broken now, and the step meets them all.
  kBound,      ///< All are met now, and one of them limits the step.
  kFree,       ///< All are met now, and the step is the natural gradient's.
};

struct ConstrainedStep {
  Tensor step;
  StepCase kind = StepCase::kFree;
  /// For each constraint, what the objective would gain for each unit that its excess fell. They
  /// are NaN in a recovery, where the dual problem is unbounded.
  std::vector<double> multipliers{};
  /// The solve for the objective's gradient.
  CgSummary direction{};
};

/// CPO's step (Achiam et al., 2017, section 6): the x that maximises gradientᵀ x, subject to the
/// constraints and to ½ xᵀ (F + damping I) x ≤ max_kl, where `fisher` gives F v. If there is none,
/// the step removes the largest share that it can of every positive excess, and breaks no other
/// constraint. One whose gradient is zero is left out, since no step changes it.
ConstrainedStep constrained_step(c10::function_ref<Tensor(const Tensor&)> fisher,
                                 const Tensor& gradient,
                                 const std::vector<LinearConstraint>& constraints, double max_kl,
                                 const CgOptions& options = {});

}  // namespace keel
