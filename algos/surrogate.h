#pragma once

#include <keel/algos/advantages.h>
#include <keel/optimizers/trust_region.h>

namespace keel {

struct SurrogateOptions {
  double entropy_bonus = 0;

  void declare(OptionReader& reader) {
    reader.add("entropy_bonus", entropy_bonus, "Weight of the entropy in the objective",
               between(0, 1e6));
  }
};

/// L(θ) = mean[π_θ(a|s) / π_old(a|s) · A] + bonus · mean entropy, where π_old is the policy at
/// construction. It holds no graph, and its results are means over all ranks.
class Surrogate {
 public:
  Surrogate(const Agent& agent, const Samples& samples, const SurrogateOptions& options = {});

  /// ∇L at the policy's current parameters. Throws RefusedBatch, on every rank, if it is not
  /// finite.
  [[nodiscard]] Tensor gradient() const;
  /// The same over some rows, with PPO's clipping of the ratio to 1 ± `clip`.
  [[nodiscard]] Tensor clipped_gradient(const Tensor& rows, double clip) const;
  /// L(candidate) - L(old), and the mean KL(π_old ‖ π_candidate).
  Trial operator()(const Tensor& candidate) const;

  /// The old policy's entropy, and the outcome of a step.
  [[nodiscard]] Metrics report(const Trial& trial) const;
  [[nodiscard]] Metrics report(const CgSummary& direction, const StepSummary& step) const;

 private:
  [[nodiscard]] Tensor with_bonus(const Tensor& gains, const Distribution& policy) const;

  Agent agent_;
  Samples samples_;
  SurrogateOptions options_;
  Distribution old_;
  Tensor old_log_probability_;
};

}  // namespace keel
