#pragma once

#include <keel/core/options.h>
#include <keel/nn/module.h>
#include <keel/policies/policy.h>

namespace keel {

/// A factory, for `Registry::add_policy`, of a policy whose network is your own module. That gives
/// the means of a Gaussian, to which Keel adds a log-std for each action, or the logits of a
/// choice. Fisher products go through autograd, so its operations must be twice differentiable.
///
///     const auto network = [](int64_t inputs, int64_t outputs) {
///       namespace nn = torch::nn;
///       return nn::Sequential(nn::Linear(inputs, 32), nn::ELU(), nn::Linear(32, outputs));
///     };
///     registry.add_policy("elu", "One hidden layer", keel::module_policy(network));
struct ModulePolicyFactory {
  /// For `TrainerParts::policy`, with the default options.
  std::unique_ptr<Policy> operator()(const Context& context) const;
  /// Reads the options below.
  ModulePolicyFactory operator()(OptionReader& reader) const;

  ModuleMaker make;
  double initial_log_std = -0.5;
  /// Whether the noise is in units of each bounded action's range. The means are in the task's.
  bool scale_actions = true;
  /// Whether the module gets observations as the task gave them, instead of normalised ones.
  bool raw_observations = false;
  /// The module's `state_size`, if it is recurrent.
  int recurrent = 0;
};

inline ModulePolicyFactory module_policy(ModuleMaker make) { return {std::move(make)}; }

}  // namespace keel
