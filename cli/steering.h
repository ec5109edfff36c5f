#pragma once

#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/io/render/display.h>

namespace keel {

/// A robot's commands as "twist [0.50, 0.00, -0.20]", or nothing for a task that has none.
std::string commands_text(const MujocoEnvironment& simulation);

/// Changes a robot's first command by a key, and holds it there. Other tasks ignore it.
void steer(MujocoEnvironment& simulation, Display::Key key);

inline constexpr const char* kSteeringHelp =
    "Arrows and Shift+arrows steer, Space stops, Enter lets go";

}  // namespace keel
