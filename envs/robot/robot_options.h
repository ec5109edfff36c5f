#pragma once

#include <keel/envs/robot/event.h>
#include <keel/envs/robot/observation.h>
#include <keel/envs/robot/robot_start.h>
#include <keel/envs/robot/terms.h>

namespace keel {

/// A user's robot as its YAML describes it, checked against its model.
struct RobotOptions {
  Revision revision = Revision::kCurrent;
  Model model;
  /// What that was compiled from. It may be null.
  std::shared_ptr<const mjSpec> source;
  int frame_skip = 5;
  RobotStart start;
  RobotStart::Noise noise{.position = 0.01, .velocity = 0.01};
  std::vector<Control> controls;
  Signals signals;
  std::vector<Command> commands;
  std::vector<Event> events;
  std::vector<Observation> observations;
  std::vector<Term> rewards;
  std::vector<Term> costs;
  std::vector<Term> info;
  std::optional<double> reward_floor;
  double termination_reward = 0;
  std::vector<Termination> terminations;

  void declare(OptionReader& reader);
};

}  // namespace keel
