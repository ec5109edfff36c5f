#pragma once

#include <keel/core/options.h>

namespace keel {

/// The `sampler` section of a config: how an epoch's batch is collected and normalised.
/// docs/options.md describes each key.
struct SamplerOptions {
  /// For each environment, by default. With fewer, advantages are little but the critic's guess.
  static constexpr int64_t kFewestRows = 32;

  int envs = 32;
  int64_t batch_steps = 2048;
  bool normalize_observations = true;
  bool normalize_rewards = true;
  std::optional<double> reward_discount{};
  int64_t episode_steps = 0;
  double spike_shrinkage = 1;
  std::optional<double> reward_clip{};
  bool stagger_episodes = true;
  int64_t correlation_steps = kHalfRun;
  /// The run's, for a curriculum.
  int64_t total_steps = 1;
  /// These two have no key here. They follow `raw_observations` of the policy and the critic.
  bool policy_takes_raw = false;
  bool critic_takes_raw = false;

  [[nodiscard]] bool normalizes_for_policy() const {
    return normalize_observations && !policy_takes_raw;
  }
  [[nodiscard]] bool normalizes_for_critic() const {
    return normalize_observations && !critic_takes_raw;
  }
  /// The width of the critic's own observations in a batch, or 0 if it sees the policy's.
  [[nodiscard]] int64_t critic_width(const Spaces& spaces) const {
    if (spaces.channels.critic_observation_size > 0) return spaces.channels.critic_observation_size;
    return normalizes_for_policy() != normalizes_for_critic() ? spaces.observation.size() : 0;
  }

  void declare(OptionReader& reader);
};

}  // namespace keel
