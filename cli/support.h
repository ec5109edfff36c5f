#pragma once

#include <keel/cli/arguments.h>
#include <keel/experiments/config.h>
#include <keel/samplers/evaluation.h>

// What several commands share.
namespace keel {

class MujocoEnvironment;

/// Episodes behind a run's final score.
inline constexpr int kFinalEpisodes = 20;

/// A clause to follow a score that says how many episodes diverged, or nothing if none did.
std::string divergence_note(const Evaluation& score);

/// The config that "ALGO TASK" or "FILE.yaml" names, with the overrides.
Config read_config(const Arguments& arguments);
/// The one word that a command takes. `what` names it in the error.
std::filesystem::path only_word(const Arguments& arguments, const char* what);
/// Throws InputError unless `file` could be written without harming a run. Returns its real path.
std::filesystem::path require_output_file(const std::filesystem::path& file);
/// Throws InputError unless `environment` is one that can be drawn.
MujocoEnvironment& drawable(Environment& environment);

/// From here on, the signals that ask a process to end, a closed pipe and a closed terminal only
/// make `stop_requested` true. A second SIGINT kills.
void catch_stop_signals();
bool stop_requested();

}  // namespace keel
