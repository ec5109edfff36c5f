#include <keel/algos/cpo.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace keel {

void Cpo::Options::declare(OptionReader& reader) {
  ConstrainedOptions::declare(reader);
  reader.add("margin_rate", margin_rate,
             "How fast a constraint tightens while its cost is above the aim; 0 is textbook CPO",
             between(0, 1));
}

Cpo::Cpo(const Options& options, const Agent& agent)
    : ConstrainedAlgorithm(options, agent), margin_rate_(options.margin_rate) {
  for (const std::string& name : limited_costs()) margins_[name] = 0;
}

Tensor Cpo::gradients_of(const Samples& samples, const Tensor& advantages) {
  const auto means = [&](const States& states, const Tensors& inputs) {
    return Tensors{agent().context.mean_over_ranks(
        agent().policy.score_sums(states, inputs[0], inputs[1]).div(states.rows()))};
  };
  Tensor gradients = gradients_(samples.states, {samples.actions, advantages}, means).front();
  require_finite_gradient(gradients.sum().item<double>());
  return gradients;
}

Solves Cpo::solve(const States& states, const Tensor& targets, const CgOptions& cg) {
  const auto solve_all = [&](const States& own, const Tensors& inputs) {
    // One product serves every row, and is destroyed at the end of this statement.
    const Solves solves =
        solve_rows(FisherProduct(agent(), {own, {}}, options().fisher), inputs[0], cg);
    return Tensors{solves.directions, solves.images, solves.figures};
  };
  const Tensors results = (cg.iterations > 0 ? solves_ : products_)(states, {targets}, solve_all);
  return {results[0], results[1], results[2]};
}

Metrics Cpo::improve_policy(const Samples& rewards, const std::vector<Cost>& costs, double max_kl) {
  Tensors columns;
  std::vector<double> excesses;
  // As the trust region decays, so does the share of an excess that one step has to remove. The
  // estimates' noise alone would otherwise turn the last steps into recoveries.
  const double share = std::sqrt(max_kl / options().first_kl(agent().context.spaces));
  for (const Cost& cost : costs) {
    columns.push_back(cost.samples.advantages);
    excesses.push_back(share * (cost.excess + cost.scale * margins_[cost.name]));
  }
  const Tensor cost_advantages = at::stack(columns);
  const Surrogate surrogate(agent(), rewards, options().surrogate);
  const Tensor gradient = surrogate.gradient();
  const Tensor gradients = at::cat({gradient.unsqueeze(0), gradients_of(rewards, cost_advantages)});
  const ConstrainedStep proposal =
      constrained_step([&](const Tensor& targets,
                           const CgOptions& cg) { return solve(rewards.states, targets, cg); },
                       gradients, excesses, max_kl, options().cg);

  // A cost may rise only as far as its aim. While one is above that, the objective may fall.
  const auto accept = [&](const Tensor& candidate, const Trial& trial) {
    if (trial.kl > max_kl) return false;
    const std::vector<double> rises = surrogate.improvements(candidate, cost_advantages);
    for (size_t i = 0; i < costs.size(); ++i) {
      if (rises[i] > std::max(0.0, -costs[i].excess)) return false;
    }
    return trial.improvement > 0 || proposal.kind <= StepCase::kReturning;
  };
  const StepSummary step = backtrack(agent().policy.parameters(), proposal.step, surrogate, accept,
                                     options().line_search);

  Metrics metrics = surrogate.report(proposal.direction, step);
  metrics.set("cpo_case", static_cast<double>(proposal.kind));
  for (size_t i = 0; i < costs.size(); ++i) {
    metrics.set("multiplier/" + costs[i].name, proposal.multipliers[i] / costs[i].unit);
    // A recovery step already does all that it can, so a wider margin would only prolong it.
    const double error =
        std::min(costs[i].error(), proposal.kind == StepCase::kRecovery ? 0 : kInfinity);
    margins_[costs[i].name] = std::max(0.0, margins_[costs[i].name] + margin_rate_ * error);
  }
  return metrics;
}

void Cpo::visit(const State& state) {
  ConstrainedAlgorithm::visit(state);
  for (auto& [name, margin] : margins_) state.add("margins/" + name, margin);
}

}  // namespace keel
