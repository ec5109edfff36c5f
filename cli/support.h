#pragma once

#include <keel/cli/arguments.h>
#include <keel/core/platform/stop_signals.h>
#include <keel/experiments/config.h>
#include <keel/experiments/run/run_log.h>

// What several commands share.
namespace keel {

class MujocoEnvironment;

/// The config that "ALGO TASK" or "FILE.yaml" names, with the overrides.
Config read_config(const Arguments& arguments);
/// Runs the whole of `train` or `resume`.
ExitStatus run_training(Trainer& trainer, const std::filesystem::path& folder, bool resume,
                        const Arguments& arguments);
/// The one word that a command takes. `what` names it in the error.
std::filesystem::path only_word(const Arguments& arguments, const char* what);
/// Throws InputError unless `file` could be written without harming a run. Returns its real path.
std::filesystem::path require_output_file(const std::filesystem::path& file,
                                          bool is_safetensors = false);
/// Throws InputError unless `environment` is one that can be drawn.
MujocoEnvironment& drawable(Environment& environment);

}  // namespace keel
