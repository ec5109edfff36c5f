#include <keel/value_functions/mlp_value_function.h>

#include <ATen/ops/cat.h>

#include <keel/nn/squared_error.h>

namespace keel {

void MlpValueFunction::Options::declare(OptionReader& reader) {
  network.declare(reader, Role::kCritic);
  declare_recurrent(reader, recurrent, Role::kCritic);
  adam.declare(reader);
  // A short run has few batches to learn from.
  if (reader.total_steps() <= 300'000) minibatches.epochs = 10;
  constexpr auto kHelp =
      "Passes over each batch; auto is 10 up to a total_steps of 300,000, and else 4";
  minibatches.epochs = reader.add_count("epochs", kHelp, 1'000'000).value_or(minibatches.epochs);
  minibatches.declare_size(reader);
}

MlpValueFunction::MlpValueFunction(const Options& options, const Context& context)
    : context_(context),
      network_(context, options.network, context.value_heads, options.recurrent),
      weights_(network_.initial_weights(Random(context.seed, "critic"), 1).to(context.device)),
      adam_(weights_, options.adam),
      minibatches_(options.minibatches, context, "value_function", options.recurrent > 0),
      minibatch_(options.minibatches.size) {}

Tensor MlpValueFunction::predict(const States& states) const {
  // A pass keeps every layer's values, which would make this the update's peak of memory.
  constexpr int64_t kRowsPerPass = 1024;
  const bool is_split = weights_.is_cpu() && network_.is_plain();
  const int64_t count = is_split ? 1 + (states.rows() - 1) / kRowsPerPass : 1;
  Tensors values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(
        network_
            .pass(weights_, count > 1 ? states.unordered().part(i, count) : states, context_.pool)
            ->output());
  return (count > 1 ? at::cat(values) : values.front()).squeeze(1);
}

void MlpValueFunction::fit(const States& states, const Tensor& returns, int64_t steps_taken) {
  const Tensor targets = returns.detach().reshape({states.rows(), heads()});
  adam_.set_rate(steps_taken);
  minibatches_.shuffle(states.rows(), steps_taken, [&](const Tensor& orders) {
    replay_(states, {targets, orders}, [&](const States& all, const Tensors& inputs) {
      descend(all, inputs[0], inputs[1]);
      return Tensors();
    });
  });
}

void MlpValueFunction::descend(const States& states, const Tensor& targets, const Tensor& orders) {
  const auto follow = [&](const Tensor& gradient) {
    adam_.step(context_.mean_over_ranks(gradient));
  };
  const auto step = [&](const States& some, const Tensor& own_targets) {
    const auto pass = network_.pass(weights_, some, context_.pool);
    const double scale = 2 / static_cast<double>(own_targets.numel());
    follow(pass->transposed_jacobian_times(own_targets.sub_(pass->output()).mul_(-scale)));
  };
  if (!network_.is_plain()) {  // Images are too large to shuffle all at once.
    minibatches_.for_each(orders, [&](const Tensor& rows) {
      step(minibatches_.select(states, rows), targets.index_select(0, rows));
    });
    return;
  }
  if (weights_.is_cpu()) {
    minibatches_.for_each_of({states.observations, targets}, orders,
                             [&](const auto& rows) { step({rows[0]}, rows[1]); });
    return;
  }
  SquaredError error(network_.mlp(), weights_, std::min(minibatch_, targets.size(0)));
  minibatches_.for_each_of({SquaredError::with_ones(states.observations.detach()), targets}, orders,
                           [&](const auto& rows) { follow(error.gradient(rows[0], rows[1])); });
}

void MlpValueFunction::visit(const State& state) {
  network_.visit(state, weights_);
  adam_.visit(state);
}

}  // namespace keel
