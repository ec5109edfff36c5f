#pragma once

#include <keel/core/options.h>
#include <keel/envs/mujoco/mjcf.h>

namespace keel {

/// One number of a model's `ctrl`, which one action drives. An actuator has any number of them.
struct Control {
  std::string name;  ///< For messages.
  bool limited;
  Interval range;
  double rest;  ///< What an action of 0 gives: the keyframe's value, or the middle of the range.

  [[nodiscard]] double at(double scaled_action) const;
};

/// `keyframe` is -1 for none.
std::vector<Control> controls_of(const mjModel& model, int keyframe);

/// Each of these is a sentence on all the controls that have the fault, or nothing.
std::string unlimited_controls(const std::vector<Control>& controls);
std::string controls_resting_outside(const std::vector<Control>& controls);
std::string one_sided_controls(const std::vector<Control>& controls, double action_scale);

}  // namespace keel
