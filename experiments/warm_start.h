#pragma once

#include <keel/experiments/assembly.h>

// Starting a new run from another's weights. `source` is a checkpoint, or a run for its newest.
namespace keel {

/// The options that gave those weights their meaning and their start, for `ConfigSources`.
Setting inherited_options(const std::filesystem::path& source, const Registry& registry);

/// The body of `Trainer::initialize_from`.
void warm_start(TrainingAssembly& assembly, const Config& config,
                const std::filesystem::path& source);

/// Whether `run` started from those weights, or for an empty `source` from scratch.
bool started_from(const std::filesystem::path& run, const std::filesystem::path& source);

}  // namespace keel
