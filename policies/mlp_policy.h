#pragma once

#include <keel/nn/mlp.h>
#include <keel/policies/mlp_actor.h>
#include <keel/policies/policy.h>

namespace keel {

/// A multilayer perceptron policy: diagonal Gaussian for continuous actions, categorical for
/// discrete ones. Its parameters are the network's weights. A Gaussian without
/// `state_dependent_std` appends one log standard deviation per action dimension.
class MlpPolicy : public Policy {
 public:
  struct Options {
    MlpOptions network{};
    double initial_log_std = -0.5;
    bool state_dependent_std = false;

    void declare(OptionReader& reader) {
      network.declare(reader);
      reader.add("initial_log_std", initial_log_std,
                 "Initial log standard deviation of a Gaussian policy",
                 between(kMinLogStd, kMaxLogStd));
      reader.add("state_dependent_std", state_dependent_std,
                 "Make the log standard deviation a network output instead of a free parameter");
    }
  };

  MlpPolicy(const Options& options, const Context& context);

  [[nodiscard]] Distribution forward(const Tensor& parameters,
                                     const Tensor& observations) const override;
  [[nodiscard]] Distribution evaluate(const Tensor& parameters,
                                      const Tensor& observations) const override;
  [[nodiscard]] Tensor gradient(const Tensor& observations,
                                const Objective& objective) const override;
  [[nodiscard]] Product closed_form_fisher(const Tensor& observations) const override;
  [[nodiscard]] std::unique_ptr<Actor> actor() const override;
  void visit(const State& state) override;

  /// A host copy of the network that outputs only the Gaussian's mean, or the categorical's logits.
  [[nodiscard]] Network deterministic_network() const;

 private:
  [[nodiscard]] Tensor weights(const Tensor& flat) const { return flat.slice(0, 0, mlp_.size()); }
  /// Empty unless the head is `kMean`.
  [[nodiscard]] Tensor log_std(const Tensor& flat) const { return flat.slice(0, mlp_.size()); }
  [[nodiscard]] Distribution interpret(const Tensor& output, const Tensor& log_std) const;
  /// u ↦ M u, where M is the Fisher matrix of the distributions with respect to `output`.
  [[nodiscard]] Product output_metric(const Tensor& output) const;

  Head head_;
  Mlp mlp_;
};

}  // namespace keel
