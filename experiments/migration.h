#pragma once

#include <keel/io/formats/checkpoint.h>

namespace keel {

/// The state of any checkpoint format, as the current format has it.
Arrays migrated(Arrays state);

/// Warns if the run that `checkpoint` holds was trained on another version of MuJoCo.
void warn_of_another_mujoco(const Checkpoint& checkpoint);

}  // namespace keel
