#pragma once

#include <keel/core/metrics.h>
#include <keel/tensors/context.h>

namespace keel {

/// A simulator that steps many environments at once, and whose results are tensors with a row for
/// each, on any device. It may reuse their memory in its next step. It resets an environment by
/// itself when an episode ends, and keeps its own time limit.
class TensorSimulator {
 public:
  struct Observations {
    Tensor policy{};  ///< [count, observation size]
    Tensor critic{};  ///< Only if the spaces declare them.
  };

  struct Start {
    Observations observations;
    Tensor ages;  ///< How many steps each episode has had already.
  };

  struct Outcome {
    Observations next;  ///< Those that the next actions will be chosen from.
    /// If they are given, what the step led to, in the rows whose episode ended. A time limit is
    /// otherwise bootstrapped from the state before the step.
    Observations final{};
    /// A row for each environment: its reward, whether it is terminated, whether it is truncated,
    /// and then its costs and info values.
    Tensor figures{};
  };

  virtual ~TensorSimulator() = default;

  /// Called before the first step, and again after a resume. With `stagger`, it should spread the
  /// episodes' ages across the time limit.
  virtual Start start(int64_t seed, bool stagger) = 0;
  /// `actions` are in the task's units and bounds.
  virtual Outcome step(const Tensor& actions) = 0;
  /// Ends soon, if it can, the episodes that a bool for each environment says have blown up.
  virtual void abandon(const Tensor& /*which*/) {}
  /// Whether a reset takes the step after an episode's end, which ignores that row's action.
  [[nodiscard]] virtual bool resets_in_next_step() const { return false; }
  /// Its own metrics since the last call.
  virtual Metrics take_logs() { return {}; }
};

}  // namespace keel
