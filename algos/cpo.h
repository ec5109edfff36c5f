#pragma once

#include <keel/algos/constrained.h>
#include <keel/optimizers/constrained_step.h>

namespace keel {

/// Constrained policy optimisation (Achiam et al., 2017). Each update takes the best step in the
/// trust region that keeps every cost's linear model within its aim, or a recovery step if there is
/// none. It then backtracks until the KL divergence and every cost's surrogate agree.
class Cpo : public ConstrainedAlgorithm {
 public:
  struct Options : ConstrainedOptions {
    Options() { cost_discount = 0.97; }

    double margin_rate = 0.05;

    void declare(OptionReader& reader);
  };

  Cpo(const Options& options, const Agent& agent);

  void visit(const State& state) override;

 private:
  Metrics improve_policy(const Samples& rewards, const std::vector<Cost>& costs,
                         double max_kl) override;
  Tensor gradients_of(const Samples& samples, const Tensor& advantages);
  Solves solve(const States& states, const Tensor& targets, const CgOptions& cg);

  // A step fits the noise in a cost's gradient, so it saves less than its linear model says. Each
  // constraint is tightened by a margin, which grows until the measured cost is at its aim.
  double margin_rate_;
  std::map<std::string, double> margins_;
  Replay gradients_{agent().context, "the costs' gradients", {}, replay_obstacle(agent().policy)};
  Replay solves_{agent().context, "CPO's solves", {}, replay_obstacle(agent().policy)};
  Replay products_{agent().context, "CPO's products", {}, replay_obstacle(agent().policy)};
};

}  // namespace keel
