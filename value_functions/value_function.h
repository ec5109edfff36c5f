#pragma once

#include <keel/tensors/context.h>

namespace keel {

/// The states of a batch, or of some of its rows, on the run's device.
struct States {
  Tensor observations;  ///< [rows, observation size], normalised.
  Tensor times;         ///< [rows]: steps since the episode began.
  /// Defined only if the task has an observation for the critic. Pass it on with the others: Keel
  /// then hands it to the value function as `observations`, whose size is the one in its `Context`.
  Tensor critic_observations{};
};

/// A critic: an estimate of the discounted return that follows a state. Allocate its lasting
/// tensors in the constructor, on `context.device`, and change them in place.
class ValueFunction {
 public:
  virtual ~ValueFunction() = default;

  /// One value for each state: [rows], without an autograd graph.
  [[nodiscard]] virtual Tensor predict(const States& states) const = 0;
  /// Moves the predictions towards `returns` [rows], which are this rank's. `steps_taken` counts
  /// environment steps, for schedules. On the CPU this may run on another thread, at the same time
  /// as the policy's step.
  virtual void fit(const States& states, const Tensor& returns, int64_t steps_taken) = 0;
  /// False if the predictions say nothing about the future. Advantages then use λ = 1, and the
  /// batch's mean return stands in for what follows its edge.
  [[nodiscard]] virtual bool learns() const { return true; }
  /// The trainer calls this after each update, with the batch's observations on the CPU, for a
  /// network that keeps statistics of its inputs.
  virtual void observe(const Tensor& /*observations*/) {}
  /// Saves or loads the weights and the optimiser's state.
  /// If there is none, override it with an empty body.
  virtual void visit(const State& state) { state.undeclared(); }
};

}  // namespace keel
