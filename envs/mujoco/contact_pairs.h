#pragma once

#include <mujoco/mujoco.h>

namespace keel {

/// A model that checks a fixed list of geom pairs for contact, where `stock` searches for them at
/// every step. Its trajectories have the same bits. Returns null if the list would be too long to
/// pay, or might find a contact that the search drops. `spec` is what `stock` was compiled from.
mjModel* with_listed_pairs(const mjModel& stock, mjSpec& spec);

}  // namespace keel
