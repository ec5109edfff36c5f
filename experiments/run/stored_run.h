#pragma once

#include <optional>

#include <keel/experiments/resolve.h>
#include <keel/io/formats/checkpoint.h>

// What a run's folder holds, and how to read it.
namespace keel {

inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kProgressFile = "progress.csv";
inline constexpr const char* kCheckpoints = "checkpoints";
inline constexpr const char* kAlarmFile = "memory-alarm.yaml";
inline constexpr const char* kBeforeAlarm = "checkpoints/before-alarm.safetensors";
/// The first state of a run that did not start from scratch.
inline constexpr const char* kInitial = "checkpoints/initial.safetensors";
inline constexpr const char* kLock = ".lock";
inline constexpr const char* kModel = "model";

/// A new run's folder is not empty. A front end adds how its user chooses another.
class FolderInUse : public InputError {
 public:
  using InputError::InputError;
};

/// A run's `epoch-N` checkpoints by epoch, newest first.
std::map<int64_t, std::filesystem::path, std::greater<>> list_checkpoints(
    const std::filesystem::path& folder);
std::filesystem::path epoch_checkpoint(const std::filesystem::path& folder, int64_t epoch);
std::filesystem::path best_checkpoint(const std::filesystem::path& folder);

/// A checkpoint of `state`, with the settings but no word of a device.
Checkpoint make_checkpoint(Setting settings, Arrays state);

/// The settings inside a checkpoint. Paths in them are relative to the run that holds `file`.
Setting settings_of(const Checkpoint& checkpoint, const std::filesystem::path& file);

/// Whether `folder` has a run's config or checkpoints.
bool holds_run(const std::filesystem::path& folder);
/// Whether the canonical path `file` is one that a run keeps for itself.
bool belongs_to_run(const std::filesystem::path& file);
/// Throws InputError unless `folder` holds a run.
void require_run(const std::filesystem::path& folder);

/// The newest checkpoint of a run that is whole, or else the best, with a warning for each that is
/// damaged. Nothing if the run has none yet, and InputError if all are damaged.
std::optional<std::pair<std::filesystem::path, Checkpoint>> newest_checkpoint(
    const std::filesystem::path& folder);

/// `source` if that is a file, or else the newest checkpoint of the run that it names.
std::pair<std::filesystem::path, Checkpoint> find_checkpoint(const std::filesystem::path& source);

/// A run's config.yaml, or if that is lost, the settings in its newest checkpoint.
Setting run_settings(const std::filesystem::path& folder);

/// The sources of a new run. `words` are an algorithm and a task, or else a config file.
ConfigSources read_sources(const std::vector<std::string>& words,
                           const std::vector<std::string>& overrides);

/// runs/ALGO-TASK-seedN for a resolved config, with a number added if that is taken.
std::filesystem::path unused_folder(const Setting& settings);

}  // namespace keel
