#pragma once

#include <keel/envs/robot/robot_options.h>

namespace keel {

inline constexpr const char* kStartKey = "keel_start";

/// A robot's model with all that its YAML added, as one MJCF text that needs no other file. Meshes
/// and height fields are written into it, and pictures are left out. The keyframe `kStartKey` is
/// the start pose. Throws InputError if MuJoCo cannot write it.
std::string to_mjcf(const RobotOptions& robot);

/// The compiled model itself, in the binary format that only this version of MuJoCo reads.
std::string to_mjb(const RobotOptions& robot);

}  // namespace keel
