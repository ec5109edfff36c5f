#pragma once

#include <keel/core/batch.h>
#include <keel/core/metrics.h>
#include <keel/policies/policy.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// What an algorithm trains. The trainer owns all three, and they outlive the algorithm.
struct Agent {
  Policy& policy;
  ValueFunction& value_function;
  const Context& context;
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  /// Learns from one batch. Every tensor made here must be gone on return: allocate what lasts in
  /// the constructor, and change it in place. To refuse the batch, throw RefusedBatch on all ranks
  /// before changing anything.
  virtual Metrics update(const Batch& batch) = 0;
  /// Names the algorithm's own state. The trainer saves the policy and the value function.
  virtual void visit(const State& /*state*/) {}
};

}  // namespace keel
