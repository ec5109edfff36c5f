#include <keel/samplers/sampler_options.h>

#include <algorithm>

#include <keel/core/text.h>

namespace keel {

void SamplerOptions::declare(OptionReader& reader) {
  reader.add("envs", envs,
             "Environments, over all ranks. If it is not given, a batch that does not suit 32 gets "
             "16 or 8",
             at_least(1));
  reader.add("batch_steps", batch_steps,
             "Steps in an epoch, over all environments. If it is not given, each gets at least 32",
             at_least(2));
  reader.as(Role::kPolicy)
      .add("normalize_observations", normalize_observations,
           "Shift and scale observations by running statistics, for networks that do not take raw "
           "ones");
  reader.as(Role::kCritic)
      .add("normalize_rewards", normalize_rewards,
           "Divide rewards by the running deviation of the discounted return");
  reader.add("reward_discount", reward_discount,
             "The discount of the return that scales rewards; null is algo.discount",
             between(0, 1));
  reader.add("reward_clip", reward_clip,
             "Clip scaled rewards to ± this, which makes the policy underrate rare large ones",
             above(0));
  reader.add(
      "stagger_episodes", stagger_episodes,
      "Cut an early episode of each environment short, so that later ones do not all end together");
  reader.add_length("correlation_steps", correlation_steps,
                    "Environment steps over which a Gaussian policy's noise goes from correlated "
                    "in time to white; a tensor simulator's is always white");
  reader.add("episode_steps", episode_steps,
             "Cut training episodes, but not evaluations, after this many steps; 0 is never",
             at_least(0));
  reader.as(Role::kPolicy)
      .add("spike_shrinkage", spike_shrinkage,
           "How strongly normalisation scales down observations that come in rare spikes, such "
           "as contact forces; 0 is not at all",
           between(0, 4));
  if (reader.given("envs") == nullptr) {
    constexpr int kFewestEnvs = 8;
    while (envs > kFewestEnvs && (batch_steps % envs != 0 || batch_steps < 2 * kFewestRows * envs))
      envs /= 2;
    reader.revise("envs", envs);
  }
  const int64_t fitting = envs * std::max(kFewestRows, (batch_steps + envs - 1) / envs);
  if (reader.revise("batch_steps", fitting)) batch_steps = fitting;
  if (batch_steps % envs != 0) {
    reader.refuse("batch_steps", concat("it must be a multiple of sampler.envs (", envs,
                                        "), such as ", (batch_steps / envs + 1) * envs));
  }
}

}  // namespace keel
