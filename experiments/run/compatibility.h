#pragma once

#include <keel/experiments/config.h>

// Whether a config fits what a run has stored. Each check throws InputError, with both values.
namespace keel {

/// The config of `sources` over the settings of the run in `folder`, which it must continue.
Config resumed_config(ConfigSources sources, const std::filesystem::path& folder,
                      const Registry& registry);

/// `stored` with its defaults filled in, to compare with `wanted`.
Config stored_config(const Setting& stored, const Config& wanted);

/// `wanted` must continue the run that has the settings `stored`.
void require_same_run(const Config& wanted, const Setting& stored);

/// The stored run's task, or nothing if this program cannot make it.
std::optional<Config> stored_task(const Setting& stored, const Config& wanted);

/// The observations of `wanted`'s task must mean what they did in that of `earlier`.
void require_same_observations(const Config& wanted, const Config& earlier);
/// And so must its actions. Of two different tasks, only what both describe can be compared.
void require_same_interface(const Config& wanted, const Config& earlier);

}  // namespace keel
