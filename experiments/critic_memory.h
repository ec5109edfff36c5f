#pragma once

#include <keel/tensors/batch.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// A recurrent value function's state at every place of a batch. The actor never runs the critic,
/// so this runs it through each batch once that is collected, and again after each fit.
class CriticMemory {
 public:
  /// `batch` must keep its order, and outlive this.
  CriticMemory(const Batch& batch, int64_t width);

  /// `states`, which come from the batch, with this memory.
  [[nodiscard]] States give_to(States states) const;
  /// Call it for a new batch, before `follow`. Episodes that go on take the state that they had.
  void carry_over();
  /// `seen` is the whole batch, as the function sees it.
  void follow(const ValueFunction& function, States seen);
  /// What each of this rank's environments carries over, under that environment's number.
  void visit(const State& state) const;
  void forget() const { last_.zero_(); }

 private:
  const Batch& batch_;
  Tensor table_;  // By place
  Tensor first_;  // Before each environment's first row
  Tensor last_;   // After its last, or 0 if its episode has ended
};

}  // namespace keel
