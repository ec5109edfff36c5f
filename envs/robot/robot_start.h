#pragma once

#include <keel/core/random.h>
#include <keel/envs/mujoco/mjcf.h>

namespace keel {

/// The state that a robot's episodes start from.
class RobotStart {
 public:
  struct Noise {
    double position = 0;
    double velocity = 0;
  };

  RobotStart() = default;
  /// `keyframe` is -1 for the model's own pose.
  RobotStart(const mjModel& model, int keyframe);

  /// Puts freshly reset `data` in the keyframe's state, plus uniform noise that keeps within the
  /// model's limits. Actuators and sensors with a memory are as if the robot had long been there.
  void apply(const mjModel& model, mjData& data, Noise noise, Random& random) const;

 private:
  void pose(const mjModel& model, mjData& data) const;

  int keyframe_ = -1;
  std::vector<double> rest_;  // The controls that an action of 0 gives.
  std::vector<double> activations_;
};

}  // namespace keel
