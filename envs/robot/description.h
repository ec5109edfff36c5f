#pragma once

#include <string>

#include <keel/envs/robot/robot.h>

namespace keel {

/// The policy's inputs in order, by name. An entry without one is named after what it reads.
std::vector<std::string> input_names(const ObservationVector& view);

/// Fills in the names of a robot's observations and actions, with all that gives them meaning.
void add_names(const Robot& robot, Spaces& spaces);

/// One of the things that a controller is given at each step: a reading, or a command.
struct Sensor {
  std::string name;
  Slot slot;
  const Reading* reading;  ///< Null for a command.
};
/// All that the policy's observation is computed with, from step to step.
Program::Part observation_formulas(const Robot& robot);
/// What those take from outside.
std::vector<Sensor> sensors_of(const Robot& robot);

/// As JSON, all that a controller needs to feed a robot's policy and to use its actions.
/// docs/robots.md explains the fields.
std::string describe_interface(const Robot& robot);

}  // namespace keel
