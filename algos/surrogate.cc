#include <keel/algos/surrogate.h>

#include <ATen/TensorOperators.h>

#include <cmath>

#include <keel/core/errors.h>
#include <keel/tensors/transfer.h>

namespace keel {

Tensor SurrogateOptions::regularized(Tensor objectives, const Policy& policy,
                                     const Distribution& distribution) const {
  if (batch_bonus.defined()) {
    objectives = objectives + batch_bonus * distribution.entropy();
  } else if (entropy_bonus && *entropy_bonus != 0) {
    objectives = objectives + *entropy_bonus * distribution.entropy();
  }
  if (saturation_penalty != 0 && distribution.is_gaussian())
    objectives = objectives.sub(policy.saturation(distribution), saturation_penalty);
  return objectives;
}

Surrogate::Surrogate(const Agent& agent, const Samples& samples, const SurrogateOptions& options)
    : agent_(agent),
      samples_(samples),
      options_(options),
      old_(agent.policy.evaluate(agent.policy.parameters(), samples.states)),
      old_log_probability_(old_.log_probability(samples.actions)),
      old_terms_(options.regularized(old_log_probability_.new_zeros({}), agent.policy, old_)) {}

Tensor Surrogate::pending_gradient() const {
  const auto objective = [&](const Distribution& policy) {
    const Tensor ratio = (policy.log_probability(samples_.actions) - old_log_probability_).exp();
    return options_.regularized(ratio * samples_.advantages, agent_.policy, policy).mean();
  };
  return agent_.context.mean_over_ranks(agent_.policy.gradient(samples_.states, objective));
}

// It is a mean over ranks, so they all decide alike.
Tensor Surrogate::gradient() const {
  Tensor gradient = pending_gradient();
  require_finite_gradient(gradient.sum().item<double>());
  return gradient;
}

Tensor Surrogate::pending_trial(const Tensor& candidate) const {
  const Distribution policy = agent_.policy.evaluate(candidate, samples_.states);
  const Tensor log_ratio = policy.log_probability(samples_.actions) - old_log_probability_;
  const Tensor objectives =
      options_.regularized(log_ratio.expm1() * samples_.advantages, agent_.policy, policy) -
      old_terms_;
  return agent_.context.mean_over_ranks(at::stack({objectives.mean(), old_.kl(policy).mean()}));
}

Trial Surrogate::operator()(const Tensor& candidate) const {
  const auto means = download<double>(pending_trial(candidate));
  return {.improvement = means[0], .kl = means[1]};
}

std::vector<double> Surrogate::improvements(const Tensor& candidate,
                                            const Tensor& advantages) const {
  const Distribution policy = agent_.policy.evaluate(candidate, samples_.states);
  const Tensor log_ratio = policy.log_probability(samples_.actions) - old_log_probability_;
  return download<double>(agent_.context.mean_over_ranks((log_ratio.expm1() * advantages).mean(1)));
}

Tensor Surrogate::pending_entropy() const {
  return agent_.context.mean_over_ranks(old_.entropy().mean());
}

Metrics Surrogate::report(const Trial& trial) const {
  return {{"kl", trial.kl},
          {"improvement", trial.improvement},
          {"entropy", pending_entropy().item<double>()}};
}

Metrics Surrogate::report(const CgSummary& direction, const StepSummary& step) const {
  return step_report(pending_entropy().item<double>(), direction, step);
}

Metrics step_report(double entropy, const CgSummary& direction, const StepSummary& step) {
  return {{"kl", step.trial.kl},
          {"improvement", step.trial.improvement},
          {"entropy", entropy},
          {"cg_residual", direction.residual},
          {"cg_iterations", direction.iterations},
          {"cg_non_positive", direction.non_positive_curvature},
          {"backtracks", step.backtracks},
          {"rejected", !step.accepted}};
}

void require_finite_gradient(double sum) {
  if (std::isfinite(sum)) return;
  throw RefusedBatch(
      "the policy's gradient is NaN or infinite; its forward may have no derivative at these "
      "weights, as sqrt and log have none at 0");
}

std::string replay_obstacle(const Policy& policy) {
  return policy.is_replayable() ? "" : "the policy's is_replayable is false";
}

}  // namespace keel
