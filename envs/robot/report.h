#pragma once

#include <keel/envs/robot/robot.h>

namespace keel {

struct RobotReport {
  std::string text;
  std::vector<std::string> warnings;
};

/// What `keel check` says of a robot: the layout of its observations, and its terms' means and
/// spreads under zero and random actions.
RobotReport report_on(Robot& robot, int64_t max_episode_steps);

}  // namespace keel
