#include <keel/value_functions/module_value_function.h>

#include <keel/nn/flat_module.h>
#include <keel/nn/mlp.h>
#include <keel/tensors/autograd.h>
#include <keel/tensors/replay.h>

namespace keel {
namespace {

class ModuleValueFunction : public ValueFunction {
 public:
  ModuleValueFunction(const ModuleValueFunctionFactory& options, const Context& context)
      : context_(context),
        module_(options.make, context, 1, options.recurrent, "value_function"),
        weights_(module_.initial_weights().to(context.device)),
        adam_(weights_, options.adam),
        minibatches_(options.minibatches, context, "value_function", options.recurrent > 0) {}

  [[nodiscard]] Tensor predict(const States& states) const override {
    const at::NoGradGuard no_graph;
    return module_.bind(weights_)(states).first.squeeze(1);
  }

  [[nodiscard]] int64_t memory_size() const override { return module_.memory_size(); }

  [[nodiscard]] Tensor memory_after(const States& states) const override {
    const at::NoGradGuard no_graph;
    return module_.bind(weights_)(states).second;
  }

  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override {
    const at::AutoGradMode record(true);
    const auto passes = [&](const States& all, const Tensors& inputs) {
      minibatches_.for_each(inputs[1], [&](const Tensor& rows) {
        const Tensor leaf = weights_.detach().requires_grad_();
        const Tensor values = module_.bind(leaf)(minibatches_.select(all, rows)).first.squeeze(1);
        const Tensor loss = values.sub(inputs[0].index_select(0, rows)).square().mean();
        adam_.step(context_.mean_over_ranks(differentiate(loss, {leaf}).front()));
      });
      return Tensors();
    };
    adam_.set_rate(steps_taken);
    minibatches_.shuffle(states.rows(), steps_taken,
                         [&](const Tensor& orders) { replay_(states, {returns, orders}, passes); });
  }

  void observe(const States& states) override { module_.observe(weights_, states, context_); }

  void visit(const State& state) override {
    module_.visit(state, weights_);
    adam_.visit(state);
  }

 private:
  const Context& context_;
  FlatModule module_;
  Tensor weights_;
  Adam adam_;
  Minibatches minibatches_;
  Replay replay_{context_, "the value function's steps", adam_.state()};
};

}  // namespace

std::unique_ptr<ValueFunction> ModuleValueFunctionFactory::operator()(
    const Context& context) const {
  return std::make_unique<ModuleValueFunction>(*this, context);
}

ModuleValueFunctionFactory ModuleValueFunctionFactory::operator()(OptionReader& reader) const {
  ModuleValueFunctionFactory options = *this;
  options.adam.declare(reader);
  options.minibatches.declare(reader);
  reader.as(Role::kCritic)
      .add("raw_observations", options.raw_observations,
           "Give the module observations as the task gave them, not normalised");
  declare_recurrent(reader, options.recurrent, Role::kCritic);
  return options;
}

}  // namespace keel
