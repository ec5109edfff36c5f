#pragma once

#include <keel/envs/tasks.h>

namespace keel {

/// Which speed is limited, as in Safety-Gymnasium's v1 velocity tasks.
enum class Speed : uint8_t { kSignedForward, kInThePlane };

/// Reads `speed_limit`. If that is set, the task gains the cost `speed`: 1 for a step above it.
EnvironmentMaker read_speed_limit(OptionReader& reader, Speed speed, EnvironmentMaker make);

}  // namespace keel
