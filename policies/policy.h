#pragma once

#include <functional>
#include <memory>

#include <keel/core/actor.h>
#include <keel/core/host_batch.h>
#include <keel/nn/distribution.h>
#include <keel/tensors/states.h>

namespace keel {

/// What a policy makes of some states.
struct Decision {
  Distribution distribution;  ///< Without any mask.
  Tensor memory{};            ///< A recurrent policy's state after each row.
};

/// A stochastic policy: maps observations to action distributions, given one flat parameter tensor.
/// A subclass calls `set_parameters` in its constructor and overrides `forward`; the other virtual
/// functions have working defaults. A linear categorical policy:
///
///     struct LinearPolicy : Policy {
///       explicit LinearPolicy(const Context& context) : Policy(context) {
///         set_parameters(at::zeros({context.spaces.observation.size(), context.spaces.choices}));
///       }
///       Distribution forward(const Tensor& parameters, const Tensor& inputs) const override {
///         return Distribution::categorical(inputs.mm(parameters.view({inputs.size(1), -1})));
///       }
///     };
class Policy {
 public:
  using Objective = std::function<Tensor(const Distribution&)>;
  using Product = std::function<Tensor(const Tensor&)>;

  /// `units` are those of its actions. By default they are the task's.
  explicit Policy(const Context& context, ActionUnits units = {});
  virtual ~Policy() = default;

  /// Returns one distribution per row of `observations`, which is [rows, observation size]. It must
  /// be thread-safe and twice differentiable in `parameters`. Use only the arguments, never
  /// `parameters()` or another stored tensor: the line search passes candidate parameters, and
  /// actors pass a CPU copy even when the run is on a GPU.
  [[nodiscard]] virtual Distribution forward(const Tensor& parameters,
                                             const Tensor& observations) const = 0;

  /// `forward` for a policy that takes a task's images too. The default refuses those.
  [[nodiscard]] virtual Distribution forward_states(const Tensor& parameters,
                                                    const States& states) const;
  /// The width of its recurrent state, or 0 if it has none.
  [[nodiscard]] virtual int64_t memory_size() const { return 0; }
  /// `forward_states`, with the next recurrent state.
  [[nodiscard]] virtual Decision decide(const Tensor& parameters, const States& states) const {
    return {forward_states(parameters, states)};
  }
  /// What an algorithm calls: that, with the states' action mask applied.
  [[nodiscard]] Distribution distribution(const Tensor& parameters, const States& states) const {
    return forward_states(parameters, states).masked(states.action_mask);
  }

  /// `distribution` without recording an autograd graph.
  [[nodiscard]] virtual Distribution evaluate(const Tensor& parameters, const States& states) const;
  /// The flat gradient of the scalar `objective(distribution(θ, states))` at θ = `parameters()`.
  /// It is not averaged over ranks.
  [[nodiscard]] virtual Tensor gradient(const States& states, const Objective& objective) const;
  /// For each row of `weights`, [count, rows], the gradient of the sum of the `actions`'
  /// log-probabilities under those weights: [count, parameters].
  [[nodiscard]] virtual Tensor score_sums(const States& states, const Tensor& actions,
                                          const Tensor& weights) const;
  /// Optionally returns a function that computes F v without autograd, where F is the Fisher matrix
  /// averaged over these observations. The default is an empty function, meaning unsupported.
  [[nodiscard]] virtual Product closed_form_fisher(const Tensor& /*observations*/) const {
    return {};
  }
  /// The same for any states. By default it is unsupported for those with masks or images.
  [[nodiscard]] virtual Product closed_form_fisher_at(const States& states) const;
  /// An actor that samples on the CPU from a copy of the current parameters. It must not outlive
  /// the policy. The default throws InputError if `forward`'s result does not match the action
  /// space.
  [[nodiscard]] virtual std::unique_ptr<Actor> actor() const;
  /// Whether a CUDA graph may hold `forward`. That would freeze any number that it reads from the
  /// host, such as a member that `follow_schedule` changes.
  [[nodiscard]] virtual bool is_replayable() const { return false; }
  /// For each row, the squares of how far a Gaussian's means lie beyond the actions' bounds, in
  /// halves of their ranges.
  [[nodiscard]] Tensor saturation(const Distribution& gaussian) const;
  /// The trainer calls this after each update, with that update's batch.
  virtual void follow_schedule(const BatchHeader& /*batch*/) {}
  /// The trainer calls this after each update, for a network that keeps statistics of its inputs.
  virtual void observe(const States& /*states*/) {}
  /// The trainer calls this when a change to the normaliser has lowered typical observations by
  /// `drift`. A policy may change its weights so as to act on those as before.
  virtual void cancel_drift(const std::vector<double>& /*drift*/) {}
  virtual void visit(const State& state);

  /// A flat float32 tensor on the run's device, detached. Algorithms update it in place.
  [[nodiscard]] const Tensor& parameters() const { return parameters_; }

 protected:
  /// Call this once, from the constructor. It flattens `initial` and copies it to the run's device.
  void set_parameters(const Tensor& initial);
  /// For the `forward` of a policy that overrides `forward_states`. Throws Error if there are
  /// masks, images or memory, which the result would lack.
  [[nodiscard]] States states_of(const Tensor& observations) const;
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const ActionUnits& units() const { return units_; }

 private:
  const Context& context_;
  ActionUnits units_;
  Tensor to_range_;  // [2, actions]: a shift and a scale that put each one's bounds at ±1.
  Tensor parameters_;
};

}  // namespace keel
