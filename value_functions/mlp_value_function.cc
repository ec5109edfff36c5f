#include <keel/value_functions/mlp_value_function.h>

#include <keel/nn/squared_error.h>

namespace keel {

MlpValueFunction::MlpValueFunction(const Options& options, const Context& context)
    : context_(context),
      mlp_(context.spaces.observation.size(), options.network, 1, context.batch_rows),
      weights_(mlp_.initial_weights(Random(context.seed, "critic"), 1).to(context.device)),
      adam_(weights_, options.adam),
      minibatches_(options.minibatches, context, "value_function"),
      minibatch_(options.minibatches.size) {}

Tensor MlpValueFunction::predict(const States& states) const {
  return mlp_.pass(weights_, states.observations, context_.pool)->output().squeeze(1);
}

void MlpValueFunction::fit(const States& states, const Tensor& returns, int64_t steps_taken) {
  const Tensor targets = returns.detach().unsqueeze(1);
  const auto descend = [&](const Tensor& gradient) {
    adam_.descend(context_.mean_over_ranks(gradient), steps_taken);
  };
  if (weights_.is_cpu()) {
    minibatches_.for_each_of({states.observations, targets}, steps_taken, [&](const auto& rows) {
      const auto pass = mlp_.pass(weights_, rows[0], context_.pool);
      const double scale = 2 / static_cast<double>(rows[1].size(0));
      descend(pass->transposed_jacobian_times(rows[1].sub_(pass->output()).mul_(-scale)));
    });
    return;
  }
  SquaredError error(mlp_, weights_, std::min(minibatch_, targets.size(0)));
  minibatches_.for_each_of({SquaredError::with_ones(states.observations.detach()), targets},
                           steps_taken,
                           [&](const auto& rows) { descend(error.gradient(rows[0], rows[1])); });
}

void MlpValueFunction::visit(const State& state) {
  mlp_.visit(state, weights_);
  adam_.visit(state);
}

}  // namespace keel
