#pragma once

#include <cstdint>

namespace keel {

/// The rules by which a robot's YAML becomes a simulation. A stored run keeps those that it was
/// trained under, and docs/runs.md lists how they differ.
enum class Revision : uint8_t { kFirst = 1, kCurrent = 2 };

}  // namespace keel
