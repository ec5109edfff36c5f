#pragma once

#include <keel/algos/replayed_step.h>

namespace keel {

/// Natural policy gradient (Kakade, 2001). The step is scaled so that the quadratic approximation
/// of the KL divergence equals `max_kl`. Unlike TRPO it has no line search: the true KL may exceed
/// `max_kl`, and the step is rejected only if its length is zero or a result is not finite.
class Npg : public Algorithm {
 public:
  using Options = NaturalGradientOptions;

  Npg(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;
  void visit(const State& /*state*/) override {}

 private:
  Options options_;
  Agent agent_;
  ReplayedStep replayed_{agent_, options_, std::nullopt};
};

}  // namespace keel
