#pragma once

#include <optional>

#include <keel/core/setting.h>
#include <keel/io/checkpoint.h>
#include <keel/io/files.h>

namespace keel {

inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kProgressFile = "progress.csv";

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

/// The newest checkpoint of a run that is whole, with a warning for each newer one that is not.
/// The best one if there is no other; nothing if it has none yet; InputError if all are damaged.
std::optional<std::pair<std::filesystem::path, Checkpoint>> newest_checkpoint(
    const std::filesystem::path& folder);

/// Throws InputError if `wanted` would not continue the run that `saved` describes.
void require_same_run(const Setting& saved, const Setting& wanted);

/// The right to write a run's folder, which one process holds at a time.
class RunFolder {
 public:
  /// Makes a new run. Throws InputError if `folder` holds anything.
  static RunFolder create(const std::filesystem::path& folder, const Setting& settings);
  /// Takes over an existing run. Throws InputError if another process has it.
  static RunFolder open(const std::filesystem::path& folder);

  void write_config(const Setting& settings);
  /// Writes the checkpoint of `epoch`, and then removes all but the last `keep`.
  void save(const Arrays& state, int64_t epoch, int keep) const;
  void save_best(const Arrays& state) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  explicit RunFolder(const std::filesystem::path& folder);

  std::filesystem::path path_;
  File lock_;
  Setting settings_;
};

}  // namespace keel
