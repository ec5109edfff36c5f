#pragma once

#include <keel/algos/replayed_step.h>

namespace keel {

/// Trust region policy optimisation (Schulman et al., 2015). Each update finds the natural gradient
/// by conjugate gradients, then backtracks along it until the surrogate objective improves with a
/// mean KL divergence of at most `max_kl`. If no step passes, the policy is unchanged and the
/// metric `rejected` is 1. The value function is fitted in either case.
///
///     Trpo trpo(Trpo::Options{}, Agent{policy, value_function, context});
///     const Metrics metrics = trpo.update(batch);
class Trpo : public Algorithm {
 public:
  struct Options : NaturalGradientOptions {
    LineSearchOptions line_search{};

    void declare(OptionReader& reader) {
      NaturalGradientOptions::declare(reader);
      line_search.declare(reader);
    }
  };

  Trpo(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;
  void visit(const State& /*state*/) override {}

 private:
  Options options_;
  Agent agent_;
  ReplayedStep replayed_{agent_, options_, options_.line_search};
};

}  // namespace keel
