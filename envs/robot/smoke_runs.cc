#include <keel/envs/robot/smoke_runs.h>

#include <algorithm>

#include <keel/core/text.h>
#include <keel/envs/robot/robot.h>

namespace keel {
namespace {

struct TrialRobot {
  explicit TrialRobot(RobotOptions options) : robot(shortened(std::move(options))) {}

  // Enough physics steps to see what an action does, however long one lasts.
  static std::shared_ptr<RobotOptions> shortened(RobotOptions options) {
    constexpr int kMostFrames = 50;
    options.frame_skip = std::min(options.frame_skip, kMostFrames);
    return std::make_shared<RobotOptions>(std::move(options));
  }

  void reset() { robot.reset(random, observation); }
  Step step() { return robot.step(action, random, observation); }

  Robot robot;
  Random random{0, "trial"};
  std::vector<double> observation = std::vector<double>(robot.spaces().observation.size());
  std::vector<double> action = std::vector<double>(robot.spaces().action.size());
};

}  // namespace

std::string unhealthy_start(RobotOptions options, const Termination& rule) {
  options.noise = {};
  std::erase_if(options.events, [](const Event& event) {
    return event.every || event.field != Event::Field::kJointPosition;
  });
  // A start that is raised or turned may be meant, so this takes the middle of its draws.
  for (Event& event : options.events) {
    std::vector<Interval> middles = event.ranges.at(1);
    for (Interval& range : middles) range.low = range.high = (range.low + range.high) / 2;
    event.ranges = Ranges(middles);
  }
  TrialRobot trial(std::move(options));
  trial.reset();
  const Values now = trial.robot.value_of(rule.quantity.slot);
  const std::vector<double> first(now.begin(), now.end());
  trial.step();
  for (size_t i = 0; i < first.size(); ++i) {
    if (rule.range && !rule.range->contains(first[i]))
      return concat("the robot starts at ", first[i], ", outside it");
    if (rule.is_healthy(first[i]) || rule.is_healthy(now[i])) continue;
    if (!rule.range)
      return "that is true from the start, so every episode ends at once. With a `range`, it would "
             "give the healthy values instead";
    return concat("the robot rests at ", first[i],
                  ", and the ends of a range are unhealthy; widen it, as with -.inf or .inf");
  }
  return "";
}

bool diverges_early(RobotOptions options, RobotStart::Noise noise) {
  options.noise = noise;
  TrialRobot trial(std::move(options));
  for (int step = 0; step < 20; ++step) {
    if (step % 5 == 0) trial.reset();
    for (double& value : trial.action) value = trial.random.uniform(-1, 1);
    if (trial.step().diverged) return true;
  }
  return false;
}

}  // namespace keel
