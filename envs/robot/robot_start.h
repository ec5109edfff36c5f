#pragma once

#include <keel/core/random.h>
#include <keel/envs/robot/ground.h>
#include <keel/envs/robot/start_pose.h>

namespace keel {

/// The state that a robot's episodes start from.
class RobotStart {
 public:
  struct Noise {
    double position = 0;
    double velocity = 0;
  };

  RobotStart() = default;
  RobotStart(const mjModel& model, StartPose pose, const std::vector<Control>& controls,
             Revision revision);

  /// Puts freshly reset `data` in the pose, plus uniform noise that keeps within the model's
  /// limits. Actuators with a memory are as if the robot had long been there.
  void apply(const mjModel& model, mjData& data, Noise noise, Random& random) const;

  /// Raises each free body that noise or events have put deeper into the ground than the pose has
  /// it.
  void lift(const mjModel& model, mjData& data) const;

  [[nodiscard]] const std::vector<double>& qpos() const { return pose_.qpos; }
  [[nodiscard]] double time(const mjModel& model) const {
    return pose_.keyframe < 0 ? 0 : model.key_time[pose_.keyframe];
  }

 private:
  void pose(const mjModel& model, mjData& data) const;

  StartPose pose_;
  std::vector<double> rest_;  // The controls that an action of 0 gives.
  std::vector<double> activations_;
  Ground ground_;
  std::vector<std::pair<int, double>> depths_;  // Each free joint, and how deep the pose sinks it.
};

/// Makes delayed sensors read as if the robot had long been in its present state.
void fill_sensor_history(const mjModel& model, mjData& data);

}  // namespace keel
