#include <keel/experiments/run/migration.h>

#include <mujoco/mujoco.h>

#include <keel/core/metrics.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

// By the last format that may lack them, the values that keys had before they could be set. A key
// that none of a run's parts declares is ignored.
constexpr std::string_view kEarlierValues = R"(
2:
  env: {action_masks: false, revision: 1}
  sampler:
    {episode_steps: 0, spike_shrinkage: 0, reward_clip: 10, stagger_episodes: false, correlation_steps: 0}
  policy:
    log_std_steps: 0
    final_log_std: -2
    log_std_spread: null
    input_weight_scale: 1
    scale_actions: false
    raw_observations: false
    cancel_drift: false
  value_function: {raw_observations: false}
  algo:
    value_target_lambda: null
    fit_value_first: false
    standardize_advantages: true
    share_cost_critic: false
    tightening_steps: 0
    saturation_penalty: 0
    cg_max_curvature: null
)";

void upgrade_format_1(Arrays& state, const Arrays& environments) {
  // It added 1e-8 to every variance, and its weights were learned on inputs scaled that way.
  double epsilon = 1e-8;
  state.merge(State::save([&](const State& added) {
    added.add("sampler/observation_normalizer/epsilon", epsilon);
    added.add("sampler/reward_normalizer/epsilon", epsilon);
    // It had no channels, so their sums over the episodes that were going on are unknown.
    for (const auto& [name, array] : environments) {
      if (!name.ends_with("/channel_sums")) continue;
      std::vector<double> unknown(array.shape.at(0), kMissing);
      added.add(name, unknown);
    }
  }));
  // Ant, Humanoid and Swimmer tracked only x. Their y feeds nothing but those unknown sums.
  for (const auto& [name, array] : environments) {
    const auto stored = state.find(name);
    if (!name.ends_with("/task/tracked") || stored == state.end() ||
        stored->second.shape != std::vector<int64_t>{1} || array.shape != std::vector<int64_t>{2}) {
      continue;
    }
    stored->second.shape = array.shape;
    stored->second.bytes.resize(array.bytes.size());
  }
}

void upgrade_format_2(Arrays& state) {
  int64_t none = 0;
  double unknown = 0;
  double resolution =
      1e-12;  // Its weights were learned on inputs that varied by less than float32 can.
  state.merge(State::save([&](const State& added) {
    added.add("sampler/reward_normalizer/quiet_batches", none);
    added.add("sampler/reward_normalizer/doublings", none);
    added.add("sampler/episode_length", unknown);
    added.add("sampler/autocorrelation", unknown);
    for (const char* const name : {"observation", "critic", "reward"}) {
      const std::string scope = concat("sampler/", name, "_normalizer/");
      if (state.contains(scope + "mean")) added.add(scope + "resolution", resolution);
    }
  }));
}

}  // namespace

Setting migrated(const Setting& stored, int64_t format) {
  Setting settings = stored;
  for (const Setting& earlier : parse_yaml(kEarlierValues, "").children) {
    if (format > parse_integer(earlier.key)) continue;
    for (const Setting& section : earlier.children) {
      for (const Setting& option : section.children) {
        const std::string key = concat(section.key, '.', option.key);
        if (settings.find(key) == nullptr) settings.set(key, option.from(Setting::Origin::kPreset));
      }
    }
  }
  return settings;
}

Arrays migrated(const Checkpoint& checkpoint, const Arrays& environments) {
  Arrays state = checkpoint.arrays;
  if (checkpoint.format <= 1) upgrade_format_1(state, environments);
  if (checkpoint.format <= 2) upgrade_format_2(state);
  return state;
}

void warn_of_another_mujoco(const Checkpoint& checkpoint) {
  if (checkpoint.mujoco == mj_versionString()) return;
  warn(concat("the checkpoint was written under MuJoCo ", checkpoint.mujoco, ", and this is ",
              mj_versionString(),
              "; a MuJoCo task goes on from the same state, but not bit for bit"));
}

}  // namespace keel
