#pragma once

#include <keel/envs/robot/robot.h>

namespace keel {

/// The robot's part of a C header: its interface, and `@_step`, which goes from raw sensor values
/// through `@_act` to the controls. `has_state` says whether the policy is recurrent.
std::string controller_code(const Robot& robot, bool has_state);

}  // namespace keel
