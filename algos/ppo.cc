#include <keel/algos/ppo.h>

#include <ATen/TensorOperators.h>

#include <cmath>

#include <keel/tensors/transfer.h>

namespace keel {

Tensor clipped_objectives(const Tensor& log_ratios, const Tensor& advantages,
                          const Tensor& bounds) {
  // An infinite ratio would make a NaN gradient even where it is clipped.
  constexpr double kLargestLogRatio = 20;
  const Tensor ratios = log_ratios.clamp_max(kLargestLogRatio).exp();
  return (ratios * advantages).minimum(ratios.clamp(bounds[0], bounds[1]) * advantages);
}

Ppo::Ppo(const Options& options, const Agent& agent)
    : options_(options),
      agent_(agent),
      adam_(agent.policy.parameters(), options.adam),
      minibatches_(options.minibatches, agent.context, "algo", agent.policy.memory_size() > 0),
      replay_(agent.context, "PPO's minibatches", adam_.state(), replay_obstacle(agent.policy)) {}

Metrics Ppo::update(const Batch& batch) {
  const Samples samples = estimate_advantages(batch, agent_, options_.advantages);
  const double length = std::sqrt(batch.kl_share);

  return improve_and_fit(agent_, samples, [&] {
    const Surrogate surrogate(agent_, samples, options_.surrogate);
    const double clip = options_.clip * length;
    const Tensor bounds = upload<double>({1 - clip, 1 + clip}, at::kCPU).to(at::kFloat);
    adam_.set_rate(batch.steps_before, length);
    minibatches_.shuffle(batch.rows, batch.steps_before, [&](const Tensor& orders) {
      const Tensors sum = replay_(
          samples.states,
          {samples.actions, samples.advantages, surrogate.old_log_probability(), bounds, orders},
          [this](const States& states, const Tensors& inputs) {
            return Tensors{descend(states, inputs)};
          });
      require_finite_gradient(sum.front().item<double>());
    });
    return surrogate.report(surrogate(agent_.policy.parameters()));
  });
}

// Returns the sum of all the gradients' elements. Once that is not finite, no step is taken.
Tensor Ppo::descend(const States& states, const Tensors& inputs) {
  const Tensor& actions = inputs[0];
  const Tensor& advantages = inputs[1];
  const Tensor& old_log_probability = inputs[2];
  const Tensor& bounds = inputs[3];
  Tensor sum = advantages.new_zeros({});
  minibatches_.for_each(inputs[4], [&](const Tensor& rows) {
    const auto pick = [&](const Tensor& all) { return all.index_select(0, rows); };
    const auto objective = [&](const Distribution& policy) {
      const Tensor log_ratios = policy.log_probability(pick(actions)) - pick(old_log_probability);
      return options_.surrogate
          .regularized(clipped_objectives(log_ratios, pick(advantages), bounds), agent_.policy,
                       policy)
          .mean();
    };
    const Tensor gradient = agent_.context.mean_over_ranks(
        agent_.policy.gradient(minibatches_.select(states, rows), objective));
    adam_.step(gradient.neg(), sum.add_(gradient.sum()).mul(0).nan_to_num(1));
  });
  return sum;
}

}  // namespace keel
