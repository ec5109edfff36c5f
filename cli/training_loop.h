#pragma once

#include <keel/cli/arguments.h>
#include <keel/experiments/run/run_folder.h>
#include <keel/experiments/trainer.h>

namespace keel {

/// Trains until the run is finished or a signal asks it to stop, with logs and checkpoints.
/// `folder` is null on every rank but 0.
ExitStatus run_training(Trainer& trainer, const RunFolder* folder, const Arguments& arguments);

}  // namespace keel
