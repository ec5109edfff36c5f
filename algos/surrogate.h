#pragma once

#include <keel/algos/advantages.h>
#include <keel/optimizers/trust_region.h>

namespace keel {

struct SurrogateOptions {
  double entropy_bonus = 0;

  void declare(OptionReader& reader) {
    reader.add("entropy_bonus", entropy_bonus,
               "Coefficient of the policy's mean entropy in the objective", between(0, 1e6));
  }
};

/// The surrogate objective that the policy update maximises:
///
///     L(θ) = mean[π_θ(a|s) / π_old(a|s) · A] + entropy_bonus · mean entropy of π_θ
///
/// A is the advantage, and π_old is the policy at construction. Results are averaged over ranks, so
/// every rank must make the same calls. It holds no autograd graph and must not outlive the batch.
class Surrogate {
 public:
  Surrogate(const Agent& agent, const Samples& samples, const SurrogateOptions& options = {});

  /// ∇L at the policy's current parameters. Throws RefusedBatch, on every rank, if it is not
  /// finite.
  [[nodiscard]] Tensor gradient() const;
  /// The gradient of PPO's clipped objective, with the ratio clipped to 1 ± `clip`, on the
  /// minibatch whose indices are `rows`. Throws like `gradient`.
  [[nodiscard]] Tensor clipped_gradient(const Tensor& rows, double clip) const;
  /// Evaluates `candidate` parameters without changing the policy. Returns the improvement
  /// L(candidate) - L(old) and the mean KL(π_old ‖ π_candidate).
  Trial operator()(const Tensor& candidate) const;

  /// The metrics `kl` and `improvement` of `trial`, and the `entropy` of π_old.
  [[nodiscard]] Metrics report(const Trial& trial) const;
  /// The same for `step.trial`, plus the conjugate gradient and line search diagnostics.
  [[nodiscard]] Metrics report(const CgSummary& direction, const StepSummary& step) const;

 private:
  [[nodiscard]] Tensor with_bonus(const Tensor& objectives, const Distribution& policy) const;

  Agent agent_;
  Samples samples_;
  SurrogateOptions options_;
  Distribution old_;
  Tensor old_log_probability_;
};

}  // namespace keel
