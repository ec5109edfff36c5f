#pragma once

#include <keel/tensors/states.h>

namespace keel {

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
  /// How many values it gives a state. Above 1, predictions and returns are [rows, heads].
  [[nodiscard]] virtual int64_t heads() const { return 1; }
  /// The width of its recurrent state, or 0 if it has none. Keel carries that from batch to batch,
  /// and gives it as the states' `memory`.
  [[nodiscard]] virtual int64_t memory_size() const { return 0; }
  /// That state after each row.
  [[nodiscard]] virtual Tensor memory_after(const States& /*states*/) const { return {}; }
  /// False if the predictions say nothing about the future. Advantages then use λ = 1, and the
  /// batch's mean return stands in for what follows its edge.
  [[nodiscard]] virtual bool learns() const { return true; }
  /// The trainer calls this after each update, for a network that keeps statistics of its inputs.
  virtual void observe(const States& /*states*/) {}
  /// Saves or loads the weights and the optimiser's state.
  /// If there is none, override it with an empty body.
  virtual void visit(const State& state) { state.undeclared(); }
};

}  // namespace keel
