#include <keel/experiments/run/migration.h>

#include <mujoco/mujoco.h>

#include <keel/core/metrics.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {

Arrays migrated(Arrays state, const Arrays& environments) {
  // Format 1 added 1e-8 to every variance. Its weights were learned on inputs scaled that way, so
  // its normalisers keep doing so.
  double epsilon = 1e-8;
  state.merge(State::save([&](const State& added) {
    added.add("sampler/observation_normalizer/epsilon", epsilon);
    added.add("sampler/reward_normalizer/epsilon", epsilon);
    // It had no channels, so their sums over the episodes that were going on are unknown.
    for (const auto& [name, array] : environments) {
      if (!name.ends_with("/channel_sums") || state.contains(name)) continue;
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
  return state;
}

void warn_of_another_mujoco(const Checkpoint& checkpoint) {
  if (checkpoint.mujoco == mj_versionString()) return;
  warn(concat("the checkpoint was written under MuJoCo ", checkpoint.mujoco, ", and this is ",
              mj_versionString(),
              "; a MuJoCo task goes on from the same state, but not bit for bit"));
}

}  // namespace keel
