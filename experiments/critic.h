#pragma once

#include <keel/experiments/critic_memory.h>
#include <keel/experiments/registry.h>

namespace keel {

/// A value function with a context of its own: the observations that the task gives its critic, a
/// random seed, and a channel to the other ranks, since it may be fitted beside the policy's step.
class Critic {
 public:
  /// The run's first critic has the empty name, and the run's own seed. `own_size` is the width
  /// of the batch's `critic_observations`. With no `batch`, a recurrent one takes the states'
  /// `memory`.
  Critic(const Registry::Maker<ValueFunction, Context>& make, const Context& run,
         const std::string& name, int64_t own_size, int64_t heads = 1, Batch* batch = nullptr);
  ~Critic();
  Critic(const Critic&) = delete;
  Critic& operator=(const Critic&) = delete;

  [[nodiscard]] ValueFunction& function() const;
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Where its arrays are in a checkpoint.
  [[nodiscard]] std::string scope() const {
    return name_.empty() ? "value_function" : "critics/" + name_;
  }
  /// Throws Error if its predictions on some of the batch's rows are NaN or huge. It would get
  /// every later batch refused, by when it would be in every checkpoint.
  void require_sound(const Batch& batch) const;
  /// Call it once a batch is collected.
  void begin_batch() const;
  /// Null unless it is recurrent.
  [[nodiscard]] const CriticMemory* memory() const;

 private:
  class View;

  std::string name_;
  std::unique_ptr<Collectives> ranks_;
  Context context_;
  std::unique_ptr<View> view_;
};

}  // namespace keel
