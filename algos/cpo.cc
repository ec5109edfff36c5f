#include <keel/algos/cpo.h>

#include <cmath>

#include <keel/core/text.h>
#include <keel/optimizers/constrained_step.h>

namespace keel {

void Cpo::Options::declare(OptionReader& reader) {
  ConstrainedOptions::declare(reader);
  reader.add("margin_rate", margin_rate,
             "How fast a constraint tightens while its cost is above the aim; 0 is textbook CPO",
             between(0, 1));
  if (limits.end() - limits.begin() > kMostConstraints) {
    reader.refuse("limits", concat("cpo takes at most ", kMostConstraints,
                                   " limits, and trpo_lagrangian any number"));
  }
}

Cpo::Cpo(const Options& options, const Agent& agent)
    : ConstrainedAlgorithm(options, agent), margin_rate_(options.margin_rate) {
  for (const auto& [name, limit] : options.limits) margins_[name] = 0;
}

Metrics Cpo::improve_policy(const Samples& rewards, const std::vector<Cost>& costs, double max_kl) {
  const Surrogate surrogate(agent(), rewards, options().surrogate);
  std::vector<Surrogate> cost_surrogates;
  std::vector<LinearConstraint> constraints;
  // As the trust region decays, so does the share of an excess that one step has to remove. The
  // estimates' noise alone would otherwise turn the last steps into recoveries.
  const double share = std::sqrt(max_kl / options().max_kl);
  for (const Cost& cost : costs) {
    cost_surrogates.emplace_back(agent(), cost.samples);
    const double margin = cost.scale * margins_[cost.name];
    constraints.push_back({cost_surrogates.back().gradient(), share * (cost.excess + margin)});
  }

  // One product serves every solve, and is destroyed at the end of this statement.
  const ConstrainedStep proposal =
      constrained_step(FisherProduct(agent(), rewards, options().fisher), surrogate.gradient(),
                       constraints, max_kl, options().cg);

  // A cost may rise only as far as its aim. While one is above that, the objective may fall.
  const auto accept = [&](const Tensor& candidate, const Trial& trial) {
    if (trial.kl > max_kl) return false;
    for (size_t i = 0; i < costs.size(); ++i) {
      const double room = std::max(0.0, -costs[i].excess);
      if (cost_surrogates[i](candidate).improvement > room) return false;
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
