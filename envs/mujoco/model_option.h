#pragma once

#include <keel/core/options.h>
#include <keel/envs/mujoco/mjcf.h>

// A task whose model is a user's file declares it through `read_model`. That leaves the keys
// `env.model` and `env.model_checksum` in the settings, by which a run knows to keep a copy.
namespace keel {

/// Declares both keys, and loads the model. Null if the user has named none.
/// `edit` may throw InputError about keys of its own.
Model read_model(OptionReader& reader, const std::function<void(mjSpec&, bool is_urdf)>& edit);

/// Whether the task's settings come from a stored run, since only Keel writes the checksum.
bool is_stored(const OptionReader& reader);

/// Whether a run's settings name a model in this way.
bool has_model(const Setting& settings);

}  // namespace keel
