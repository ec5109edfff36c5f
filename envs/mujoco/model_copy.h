#pragma once

#include <keel/envs/mujoco/mjcf.h>

namespace keel {

/// A copy of `model` whose parameters may be changed. It shares the meshes, textures, height fields
/// and bounding volumes, which may not.
std::shared_ptr<mjModel> light_copy(const Model& model);

/// `mj_setConst` for such a copy, after a change to masses or armatures. It overwrites `data`.
/// Bodies' bounding volumes stay as they were, so if a centre of mass has moved, the copy needs
/// `mjDSBL_MIDPHASE`.
void update_constants(mjModel& copy, mjData& data);

}  // namespace keel
