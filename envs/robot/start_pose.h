#pragma once

#include <keel/envs/robot/model_edits.h>
#include <keel/envs/robot/robot_controls.h>

namespace keel {

/// Where a robot stands before any noise: its keyframe, changed by the entries of `pose`.
struct StartPose {
  /// Reads `keyframe` and `pose`. `model` may be null.
  void read(OptionReader& reader, const mjModel* model, const ModelEdits& edits);
  /// Makes position servos hold it, where the keyframe cannot have: those that `edits` added,
  /// those of joints that `pose` moved, and all if the keyframe has no `ctrl`.
  void hold(const mjModel& model, const ModelEdits& edits, std::vector<Control>& controls);

  int keyframe = -1;  ///< -1 is the model's own pose.
  std::vector<double> qpos;
  std::vector<double> ctrl;
  std::vector<int> moved_joints;
};

}  // namespace keel
