#include <keel/experiments/migration.h>

#include <mujoco/mujoco.h>

#include <iostream>

#include <keel/core/text.h>

namespace keel {

// Format 1 added 1e-8 to every variance. Its weights were learned on inputs scaled that way, so its
// normalisers keep doing so.
Arrays migrated(Arrays state) {
  double epsilon = 1e-8;
  state.merge(State::save([&](const State& added) {
    added.add("sampler/observation_normalizer/epsilon", epsilon);
    added.add("sampler/reward_normalizer/epsilon", epsilon);
  }));
  return state;
}

void warn_of_another_mujoco(const Checkpoint& checkpoint) {
  if (checkpoint.mujoco == mj_versionString()) return;
  std::cerr << concat("warning: the checkpoint was written under MuJoCo ", checkpoint.mujoco,
                      ", and this is ", mj_versionString(),
                      "; a MuJoCo task goes on from the same state, but not bit for bit\n");
}

}  // namespace keel
