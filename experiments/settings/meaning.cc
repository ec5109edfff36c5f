#include <keel/experiments/settings/meaning.h>

#include <keel/experiments/settings/difference.h>

namespace keel {

bool shapes_the_policy(const std::string& key) {
  return !is_within(key, {"policy.initial_log_std", "policy.final_log_std", "policy.log_std_steps",
                          "policy.input_weight_scale"}) &&
         is_within(key, {"policy", "sampler.normalize_observations", "sampler.spike_shrinkage"});
}

bool shapes_a_critic(const std::string& key) {
  return is_within(key, {"value_function.type", "value_function.hidden",
                         "value_function.activation", "sampler.normalize_rewards"});
}

bool gives_weights_meaning(const std::string& key) {
  return shapes_the_policy(key) || shapes_a_critic(key) || key.starts_with("env.include_") ||
         key.starts_with("env.exclude_") ||
         is_within(key, {"env.name", "env.observations", "env.keyframe", "env.pose",
                         "env.action_scale", "env.actions", "env.actuators"});
}

}  // namespace keel
