#pragma once

#include <keel/experiments/assembly.h>

// Starting a new run from another's weights. `source` is a checkpoint, or a run for its newest.
namespace keel {

/// Overrides that give a new run the stored networks' shapes and keep their action noise, for each
/// such key that the user's own `given` settings leave out. A run that is `resuming` also gets the
/// stored sampler's options and noise schedule.
Config::Overrides inherited_shapes(const std::filesystem::path& source, const Setting& given,
                                   bool resuming = false);

/// The body of `Trainer::initialize_from`. `settings` are the new run's.
void warm_start(TrainingAssembly& assembly, const Setting& settings,
                const std::filesystem::path& source);

}  // namespace keel
