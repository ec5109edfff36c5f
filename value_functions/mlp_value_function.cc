#include <keel/value_functions/mlp_value_function.h>

namespace keel {

MlpValueFunction::MlpValueFunction(const Options& options, const Context& context)
    : context_(context),
      mlp_(context.spaces.observation.size(), options.network, 1, context.batch_rows),
      weights_(mlp_.initial_weights(Random(context.seed, "critic"), 1).to(context.device)),
      adam_(weights_, options.adam),
      minibatches_(options.minibatches, context, "value_function") {}

Tensor MlpValueFunction::predict(const States& states) const {
  return mlp_.pass(weights_, states.observations, context_.pool)->output().squeeze(1);
}

void MlpValueFunction::fit(const States& states, const Tensor& returns, int64_t steps_taken) {
  const Tensor targets = returns.unsqueeze(1);
  minibatches_.for_each(targets.size(0), steps_taken, [&](const Tensor& rows) {
    const auto pass = mlp_.pass(weights_, states.observations.index_select(0, rows), context_.pool);
    const Tensor gradient = pass->output()
                                .sub(targets.index_select(0, rows))
                                .mul_(2 / static_cast<double>(rows.size(0)));
    adam_.descend(context_.mean_over_ranks(pass->transposed_jacobian_times(gradient)), steps_taken);
  });
}

void MlpValueFunction::visit(const State& state) {
  mlp_.visit(state, weights_);
  adam_.visit(state);
}

}  // namespace keel
