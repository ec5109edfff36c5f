#pragma once

#include <keel/core/options.h>
#include <keel/envs/mujoco/mjcf.h>
#include <keel/envs/robot/revision.h>

namespace keel {

/// One number of a model's `ctrl`, which one action drives. An actuator has any number of them.
struct Control {
  std::string name;  ///< For messages.
  int actuator;
  bool limited;
  Interval range;
  double rest;   ///< What an action of 0 gives.
  double reach;  ///< How far an action of 1 moves it, before `share`.
  double share = 1;
  double clip = 1;       ///< Actions are within plus or minus this.
  Interval delay{0, 0};  ///< In seconds.
  int entry = -1;  ///< The entry of `actions` that gave the delay. Its controls share one draw.
  bool is_scaled = false;  ///< Whether `actions` gave its reach.
  bool is_change =
      false;  ///< Whether an action moves it from its last target, and not from `rest`.

  [[nodiscard]] double at(double action) const { return after(rest, action); }
  [[nodiscard]] double after(double last, double action) const;
};

/// An actuator whose first controls set its length, as `offset + scale × length`.
struct Servo {
  double offset = 0;
  double scale = 1;

  [[nodiscard]] double control_for(double length) const { return offset + scale * length; }
};
std::optional<Servo> position_servo(const mjModel& model, int actuator);

inline constexpr int kLongestDelay = 100;  ///< In actions.

/// They rest at the keyframe's `ctrl`, or for a `keyframe` of -1 in the middle of their ranges.
std::vector<Control> controls_of(const mjModel& model, int keyframe, double action_scale);

/// Reads the list `actions` into the controls that its entries name.
void read_actions(OptionReader& reader, const mjModel* model, double step_seconds,
                  Revision revision, std::vector<Control>& controls);

/// Each of these is a sentence on all the controls that have the fault, or nothing.
std::string unlimited_controls(const std::vector<Control>& controls);
std::string controls_resting_outside(const std::vector<Control>& controls);
std::string one_sided_controls(const std::vector<Control>& controls);

}  // namespace keel
