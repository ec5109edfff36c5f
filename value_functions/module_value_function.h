#pragma once

#include <keel/nn/module.h>
#include <keel/optimizers/adam.h>
#include <keel/optimizers/minibatches.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// A factory, for the `Registry` or `TrainerParts`, of a value function whose network is your own
/// module with one output. Adam fits it to the returns, on the squared error.
///
///     registry.add_value_function("elu", "Help", keel::module_value_function(network));
struct ModuleValueFunctionFactory {
  /// Makes the value function, with the options below.
  std::unique_ptr<ValueFunction> operator()(const Context& context) const;
  /// Reads those options.
  ModuleValueFunctionFactory operator()(OptionReader& reader) const;

  ModuleMaker make;
  AdamOptions adam{};
  MinibatchOptions minibatches{.epochs = 5};
  /// Whether the module gets observations as the task gave them, instead of normalised ones.
  bool raw_observations = false;
  /// The module's `state_size`, if it is recurrent.
  int recurrent = 0;
};

inline ModuleValueFunctionFactory module_value_function(ModuleMaker make) {
  return {std::move(make)};
}

}  // namespace keel
