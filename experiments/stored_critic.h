#pragma once

#include <keel/experiments/stored_policy.h>

namespace keel {

/// The value function of a checkpoint, with its normalisers. It must not outlive `policy`, which is
/// that checkpoint's.
class StoredCritic {
 public:
  StoredCritic(const StoredPolicy& policy, const Checkpoint& checkpoint);

  /// Takes the weights of another checkpoint of the same run.
  void load(const Checkpoint& checkpoint);
  /// Returns in the task's reward units. The `states` have been through `normalizer`.
  [[nodiscard]] Tensor values(States states, bool is_episode) const;

  [[nodiscard]] const Normalizer& normalizer() const { return normalizer_; }

 private:
  StoredCritic(const Config& config, const Context& context);

  int64_t own_size_;
  Critic critic_;
  Normalizer normalizer_;
  RewardScaler rewards_;
};

}  // namespace keel
