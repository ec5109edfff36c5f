#pragma once

#include <keel/tensors/context.h>

namespace keel {

/// The states of a batch, on the run's device.
struct States {
  Tensor observations;  ///< [rows, observation size]
  Tensor times;         ///< [rows]: steps since the episode began.
};

/// An estimate of the discounted return that follows a state.
class ValueFunction {
 public:
  virtual ~ValueFunction() = default;

  /// [rows], without a graph.
  [[nodiscard]] virtual Tensor predict(const States& states) const = 0;
  /// Learns from this rank's `returns` [rows]. `steps_taken` counts environment steps. On the CPU
  /// this may run on another thread, beside the policy's step.
  virtual void fit(const States& states, const Tensor& returns, int64_t steps_taken) = 0;
  /// False if the predictions say nothing about the future. Advantages then use λ = 1.
  [[nodiscard]] virtual bool learns() const { return true; }
  virtual void visit(const State& /*state*/) {}
};

}  // namespace keel
