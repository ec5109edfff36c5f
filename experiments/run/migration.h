#pragma once

#include <keel/io/formats/checkpoint.h>

namespace keel {

/// The state of any checkpoint format, as the current format has it. `environments` is the present
/// state of those that are to be loaded, which tells what they need.
Arrays migrated(Arrays state, const Arrays& environments = {});

/// Warns if the run that `checkpoint` holds was trained on another version of MuJoCo.
void warn_of_another_mujoco(const Checkpoint& checkpoint);

}  // namespace keel
