#pragma once

#include <vector>

#include <keel/optimizers/conjugate_gradients.h>

namespace keel {

/// For each row of some targets, a direction and its product with F + damping I.
struct Solves {
  Tensor directions;
  Tensor images;
  Tensor figures;  ///< Those of the first row's `PendingCg`.
};

/// The directions are those of conjugate gradients, where `fisher` gives F v. With 0 iterations,
/// they are the targets themselves.
Solves solve_rows(c10::function_ref<Tensor(const Tensor&)> fisher, const Tensor& targets,
                  const CgOptions& options);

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

/// CPO's step (Achiam et al., 2017, section 6). `gradients` has the objective's g in its first row,
/// and each constraint's b in the next. The step is the x that maximises gᵀ x, subject to each
/// excess + bᵀ x ≤ 0 and to ½ xᵀ (F + damping I) x ≤ max_kl. If there is none, it removes the
/// largest share that it can of every positive excess, and breaks no other constraint. One whose
/// gradient is zero is left out, since no step changes it. `solve` is `solve_rows` for that F.
ConstrainedStep constrained_step(
    c10::function_ref<Solves(const Tensor& targets, const CgOptions&)> solve,
    const Tensor& gradients, const std::vector<double>& excesses, double max_kl,
    const CgOptions& options = {});

}  // namespace keel
