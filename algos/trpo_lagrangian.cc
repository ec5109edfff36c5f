#include <keel/algos/trpo_lagrangian.h>

#include <ATen/TensorOperators.h>

#include <cmath>

namespace keel {

TrpoLagrangian::TrpoLagrangian(const Options& options, const Agent& agent)
    : ConstrainedAlgorithm(options, agent) {
  for (const std::string& name : limited_costs()) multipliers_.emplace(name, options.multiplier);
}

Metrics TrpoLagrangian::improve_policy(const Samples& rewards, const std::vector<Cost>& costs,
                                       double max_kl) {
  Metrics multipliers;
  Samples samples = rewards;
  double total_weight = 1;
  for (const Cost& cost : costs) {
    // The error and the advantages are free of units, so the same gains suit any cost.
    const double multiplier = multipliers_.at(cost.name).update(cost.error());
    const Tensor& advantages = cost.samples.advantages;
    const Tensor deviation = agent().context.mean_over_ranks(advantages.square().mean()).sqrt();
    samples.advantages = samples.advantages - multiplier * (advantages / deviation).nan_to_num();
    total_weight += multiplier;
    multipliers.set("multiplier/" + cost.name, multiplier);
  }
  samples.advantages = samples.advantages / total_weight;

  if (replayed_) return replayed_(samples, options().surrogate, max_kl).merge(multipliers);
  const Surrogate surrogate(agent(), samples, options().surrogate);
  const Tensor gradient = surrogate.gradient();
  const CgSummary direction = conjugate_gradients(FisherProduct(agent(), samples, options().fisher),
                                                  gradient, options().cg);
  const StepSummary step =
      line_search(agent().policy.parameters(), direction, max_kl, surrogate, options().line_search);
  return surrogate.report(direction, step).merge(multipliers);
}

void TrpoLagrangian::visit(const State& state) {
  ConstrainedAlgorithm::visit(state);
  for (auto& [name, multiplier] : multipliers_)
    multiplier.visit(state.scope("multipliers/" + name));
}

}  // namespace keel
