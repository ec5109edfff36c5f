#pragma once

#include <keel/algos/advantages.h>
#include <keel/optimizers/trust_region.h>

namespace keel {

struct SurrogateOptions {
  std::optional<double> entropy_bonus{};
  /// Beyond a bound all actions are clipped to the same one, so nothing else brings a mean back.
  double saturation_penalty = 0.1;
  /// If defined, a scalar that stands in for `entropy_bonus`, and may change between a graph's
  /// replays. It has no config key.
  Tensor batch_bonus{};

  void declare(OptionReader& reader) {
    reader.add("entropy_bonus", entropy_bonus,
               "Coefficient of the policy's mean entropy in the objective; null is 0, or with "
               "discrete actions TRPO's and NPG's bonus for a batch with no reward signal",
               between(0, 1e6));
    reader.add(
        "saturation_penalty", saturation_penalty,
        "Coefficient of the squared distance of a Gaussian's mean beyond the actions' bounds",
        between(0, 1e6));
  }

  /// The rows' `objectives` with the bonus and the penalty of `policy`'s `distribution`.
  [[nodiscard]] Tensor regularized(Tensor objectives, const Policy& policy,
                                   const Distribution& distribution) const;
};

/// The surrogate objective that the policy update maximises:
///
///     L(θ) = mean[π_θ(a|s) / π_old(a|s) · A] + entropy_bonus · mean entropy of π_θ
///            - saturation_penalty · mean saturation of π_θ
///
/// A is the advantage, and π_old is the policy at construction. Results are averaged over ranks, so
/// every rank must make the same calls. It holds no autograd graph and must not outlive the batch.
class Surrogate {
 public:
  Surrogate(const Agent& agent, const Samples& samples, const SurrogateOptions& options = {});

  /// ∇L at the policy's current parameters. Throws RefusedBatch, on every rank, if it is not
  /// finite.
  [[nodiscard]] Tensor gradient() const;
  /// Evaluates `candidate` parameters without changing the policy. Returns the improvement
  /// L(candidate) - L(old) and the mean KL(π_old ‖ π_candidate).
  Trial operator()(const Tensor& candidate) const;

  /// The improvement with each row of `advantages`, [count, rows], in place of the samples' own.
  [[nodiscard]] std::vector<double> improvements(const Tensor& candidate,
                                                 const Tensor& advantages) const;

  /// These leave their results on the device, unchecked, so that a graph can hold them. A trial is
  /// its improvement and its KL divergence.
  [[nodiscard]] Tensor pending_gradient() const;
  [[nodiscard]] Tensor pending_trial(const Tensor& candidate) const;
  [[nodiscard]] Tensor pending_entropy() const;
  [[nodiscard]] const Tensor& old_log_probability() const { return old_log_probability_; }

  /// The metrics `kl` and `improvement` of `trial`, and the `entropy` of π_old.
  [[nodiscard]] Metrics report(const Trial& trial) const;
  /// The same for `step.trial`, plus the conjugate gradient and line search diagnostics.
  [[nodiscard]] Metrics report(const CgSummary& direction, const StepSummary& step) const;

 private:
  Agent agent_;
  Samples samples_;
  SurrogateOptions options_;
  Distribution old_;
  Tensor old_log_probability_;
  Tensor old_terms_;  // The bonus less the penalty
};

/// What `report` gives for a step along a natural gradient.
Metrics step_report(double entropy, const CgSummary& direction, const StepSummary& step);
/// Throws RefusedBatch unless `sum`, that of a gradient's elements, is finite.
void require_finite_gradient(double sum);
/// Why a CUDA graph must not hold the policy, or nothing.
std::string replay_obstacle(const Policy& policy);

}  // namespace keel
