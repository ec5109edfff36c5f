#pragma once

#include <keel/nn/state_network.h>
#include <keel/policies/choices.h>
#include <keel/policies/mlp_actor.h>
#include <keel/policies/policy.h>

namespace keel {

/// A multilayer perceptron policy, behind any convolutions and GRU: diagonal Gaussian for
/// continuous actions, categorical for discrete ones. Its parameters are the network's weights. A
/// Gaussian without `state_dependent_std` appends one log standard deviation per action dimension.
class MlpPolicy : public Policy {
 public:
  struct Options {
    MlpOptions network{};
    std::optional<double> initial_log_std{};
    bool state_dependent_std = false;
    /// Above 0, the mean of the log standard deviations moves in a line, from wherever it is, to
    /// reach `final_log_std` after this many steps. Only their differences are then learned. A
    /// config's default is the whole run.
    int64_t log_std_steps = 0;
    std::optional<double> final_log_std{};
    /// With only their mean held, one action's noise would be given up to quiet the others'.
    std::optional<double> log_std_spread = 0.25;
    double input_weight_scale = 0.5;
    bool scale_actions = true;
    bool cancel_drift = true;
    int recurrent = 0;

    void declare(OptionReader& reader) {
      network.declare(reader);
      declare_recurrent(reader, recurrent, Role::kPolicy);
      reader.as(Role::kStart)
          .add("initial_log_std", initial_log_std,
               "Initial log standard deviation of a Gaussian policy; null follows the "
               "observations' autocorrelation, or is -0.5 with no schedule",
               between(kMinLogStd, kMaxLogStd));
      reader.add("state_dependent_std", state_dependent_std,
                 "Make the log standard deviation a network output instead of a free parameter");
      if (log_std_steps == 0 && !state_dependent_std) log_std_steps = kWholeRun;
      reader.add_length("log_std_steps", log_std_steps,
                        "Environment steps over which the mean log standard deviation moves to "
                        "final_log_std; 0 leaves it to be learned");
      reader.as(Role::kTraining)
          .add("final_log_std", final_log_std,
               "Where that schedule ends; null is 1.2 below its start",
               between(kMinLogStd, kMaxLogStd));
      reader.as(Role::kTraining)
          .add("log_std_spread", log_std_spread,
               "Under that schedule, how far each log standard deviation may be from their mean",
               at_least(0));
      reader.as(Role::kStart)
          .add("input_weight_scale", input_weight_scale,
               "Multiplies the initial weights of the first layer", above(0, 100));
      reader.add("scale_actions", scale_actions,
                 "Act in units in which each bounded action's range is -1 to 1");
      reader.as(Role::kTraining)
          .add("cancel_drift", cancel_drift,
               "When the observations' normaliser changes, shift the first layer's bias to match");
      if (log_std_steps > 0 && state_dependent_std)
        reader.refuse("log_std_steps", "a schedule needs state_dependent_std: false");
    }
  };

  MlpPolicy(const Options& options, const Context& context);

  [[nodiscard]] Distribution forward(const Tensor& parameters,
                                     const Tensor& observations) const override {
    return forward_states(parameters, states_of(observations));
  }
  [[nodiscard]] Distribution forward_states(const Tensor& parameters,
                                            const States& states) const override {
    return decide(parameters, states).distribution;
  }
  [[nodiscard]] int64_t memory_size() const override { return network_.memory_size(); }
  [[nodiscard]] Decision decide(const Tensor& parameters, const States& states) const override;
  [[nodiscard]] Distribution evaluate(const Tensor& parameters,
                                      const States& states) const override;
  [[nodiscard]] Tensor gradient(const States& states, const Objective& objective) const override;
  [[nodiscard]] Tensor score_sums(const States& states, const Tensor& actions,
                                  const Tensor& weights) const override;
  [[nodiscard]] Product closed_form_fisher_at(const States& states) const override;
  [[nodiscard]] std::unique_ptr<Actor> actor() const override;
  [[nodiscard]] bool is_replayable() const override { return true; }
  void follow_schedule(const BatchHeader& batch) override;
  void cancel_drift(const std::vector<double>& drift) override;
  void visit(const State& state) override;

  /// A host copy of the network that outputs only the Gaussian's mean, in the task's units, or the
  /// categorical's logits.
  [[nodiscard]] Network deterministic_network() const;

 private:
  [[nodiscard]] Tensor weights(const Tensor& flat) const {
    return flat.slice(0, 0, network_.size());
  }
  /// Empty unless the head is `kMean`.
  [[nodiscard]] Tensor log_std(const Tensor& flat) const { return flat.slice(0, network_.size()); }
  /// Takes the mean out of a change to the log standard deviations, if that is scheduled.
  [[nodiscard]] Tensor learned_part(const Tensor& change) const;
  [[nodiscard]] Distribution interpret(const Tensor& output, const Tensor& log_std) const;
  /// The Fisher-vector product for the network's weights alone.
  [[nodiscard]] Product network_fisher(const States& states) const;

  Options options_;
  Head head_;
  StateNetwork network_;
  Choices choices_{context()};
};

}  // namespace keel
