#pragma once

#include <keel/core/metrics.h>
#include <keel/policies/policy.h>
#include <keel/tensors/batch.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// What an algorithm trains. The trainer owns all of it, saves it in checkpoints, and keeps it
/// alive for longer than the algorithm.
struct Agent {
  Policy& policy;
  ValueFunction& value_function;
  const Context& context;
  /// A further value function, such as a cost's, built from the same `value_function` options but
  /// with random streams of its own. The first call with a name makes it, and must be in the
  /// algorithm's constructor:
  ///
  ///     keel::ValueFunction& cost_critic = agent.critic("cost");
  std::function<ValueFunction&(const std::string& name)> critic{};
  /// Likewise one with a head for each name, or null if that type of value function has only one.
  std::function<ValueFunction*(const std::vector<std::string>& names)> shared_critic{};
};

/// A learning rule. The trainer collects a batch with the current policy, and calls `update`.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  /// Changes the policy and the value function in place, and returns numbers to log. The memory
  /// guard requires that every tensor made here is gone on return, so allocate what lasts in the
  /// constructor. To skip the batch, throw RefusedBatch on all ranks. Whatever has been changed by
  /// then stays changed.
  virtual Metrics update(const Batch& batch) = 0;
  /// Whether an evaluation with these `channels`, such as `cost/NAME`, keeps the algorithm's
  /// constraints. If not, it cannot be the best, or meet `evaluation.stop_at_return`.
  [[nodiscard]] virtual bool is_within_limits(const Metrics& /*channels*/) const { return true; }
  /// Saves or loads the algorithm's own state, such as an optimiser's.
  /// If there is none, override it with an empty body.
  virtual void visit(const State& state) { state.undeclared(); }
};

}  // namespace keel
