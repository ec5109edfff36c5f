#include <keel/policies/module_policy.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>

#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/nn/flat_module.h>
#include <keel/nn/mlp.h>
#include <keel/policies/choices.h>
#include <keel/policies/tensor_actor.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

// Its parameters are the module's, followed by the log-stds.
class ModulePolicy : public Policy {
 public:
  ModulePolicy(const ModulePolicyFactory& options, const Context& context)
      : Policy(context, options.scale_actions ? context.spaces.range_units() : ActionUnits()),
        discrete_(context.spaces.choices > 0),
        module_(options.make, context, context.spaces.policy_outputs(), options.recurrent,
                "policy") {
    set_parameters(
        at::cat({module_.initial_weights(), at::full({discrete_ ? 0 : context.spaces.action.size()},
                                                     options.initial_log_std)}));
    const auto mirror = [&](const std::vector<double>& values) {
      return Mirrored(upload(values, at::kCPU).to(at::kFloat), context.device);
    };
    if (!units().scale.empty()) {
      offset_ = mirror(units().offset);
      scale_ = mirror(units().scale);
    }
    const double widest = units().scale.empty() ? 0 : std::ranges::max(units().scale);
    if (context.batch_rows > 1 && widest > 10 && module_.reach() < widest / 20) {
      warn(concat(
          "the policy's module gives numbers of about ", format_fixed(module_.reach(), 2),
          ", but an action's range is ", 2 * widest,
          " wide, so it will hardly learn. Scale its outputs, as keel.ToRange does in Python"));
    }
  }

  [[nodiscard]] Distribution forward(const Tensor& parameters,
                                     const Tensor& observations) const override {
    return forward_states(parameters, states_of(observations));
  }

  [[nodiscard]] Distribution forward_states(const Tensor& parameters,
                                            const States& states) const override {
    return decide(parameters, states).distribution;
  }

  [[nodiscard]] int64_t memory_size() const override { return module_.memory_size(); }

  [[nodiscard]] Decision decide(const Tensor& parameters, const States& states) const override {
    return interpret(module_.bind(parameters)(states), parameters);
  }

  [[nodiscard]] std::unique_ptr<Actor> actor() const override {
    const Tensor copy = parameters().cpu().clone();
    auto actor =
        make_tensor_actor([this, copy, network = module_.bind(copy)](
                              const States& states) { return interpret(network(states), copy); },
                          context().spaces, memory_size());
    actor->units = units();
    return actor;
  }

  [[nodiscard]] bool is_replayable() const override { return true; }

  void observe(const States& states) override { module_.observe(parameters(), states, context()); }

  void visit(const State& state) override {
    module_.visit(state, parameters());
    if (!discrete_) visit_tensor(state, "log_std", parameters().slice(0, module_.size()));
  }

 private:
  [[nodiscard]] Decision interpret(const ModuleHandle::Result& result,
                                   const Tensor& parameters) const {
    const auto& [output, memory] = result;
    if (discrete_) return {choices_(output), memory};
    const Tensor mean = units().scale.empty()
                            ? output
                            : output.sub(offset_.beside(output)).div(scale_.beside(output));
    return {Distribution::gaussian(mean, parameters.slice(0, module_.size())), memory};
  }

  bool discrete_;
  FlatModule module_;
  Choices choices_{context()};
  Mirrored offset_;
  Mirrored scale_;
};

}  // namespace

std::unique_ptr<Policy> ModulePolicyFactory::operator()(const Context& context) const {
  return std::make_unique<ModulePolicy>(*this, context);
}

ModulePolicyFactory ModulePolicyFactory::operator()(OptionReader& reader) const {
  ModulePolicyFactory options = *this;
  reader.as(Role::kStart)
      .add("initial_log_std", options.initial_log_std,
           "The log of a Gaussian policy's first standard deviation",
           between(kMinLogStd, kMaxLogStd));
  reader.add("scale_actions", options.scale_actions,
             "Measure the noise in units in which each bounded action's range is -1 to 1");
  reader.add("raw_observations", options.raw_observations,
             "Give the module observations as the task gave them, not normalised");
  declare_recurrent(reader, options.recurrent, Role::kPolicy);
  return options;
}

}  // namespace keel
