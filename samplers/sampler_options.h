#pragma once

#include <keel/core/options.h>

namespace keel {

/// The `sampler` section of a config: how an epoch's batch is collected and normalised.
/// docs/options.md describes each key.
struct SamplerOptions {
  int envs = 8;
  int64_t batch_steps = 4096;
  bool normalize_observations = true;
  bool normalize_rewards = true;
  std::optional<double> reward_discount{};
  int64_t episode_steps = 0;
  double spike_shrinkage = 1;
  std::optional<double> reward_clip{};
  bool stagger_episodes = true;

  void declare(OptionReader& reader);
};

}  // namespace keel
