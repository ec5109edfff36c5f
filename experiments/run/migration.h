#pragma once

#include <keel/core/setting.h>
#include <keel/io/formats/checkpoint.h>

namespace keel {

/// Settings that were stored in `format`. Each key that they lack gets its value of that time.
Setting migrated(const Setting& stored, int64_t format);

/// A checkpoint's state, as the current format has it. `environments` is the present state of those
/// that are to be loaded, which tells what they need.
Arrays migrated(const Checkpoint& checkpoint, const Arrays& environments = {});

/// Warns if the run that `checkpoint` holds was trained on another version of MuJoCo.
void warn_of_another_mujoco(const Checkpoint& checkpoint);

}  // namespace keel
