#pragma once

#include <keel/core/platform/files.h>
#include <keel/experiments/config.h>
#include <keel/experiments/run/alarm.h>
#include <keel/experiments/run/stored_run.h>

namespace keel {

/// The right to write a run's folder, which one process holds at a time. It writes only to the
/// folder that it locked, even after that is renamed and another takes its name.
class RunFolder {
 public:
  /// Claims `folder` for a new run. Throws InputError if it holds anything.
  static RunFolder create(const std::filesystem::path& folder);
  /// Takes over an existing run, and writes nothing. Throws InputError if another process has it.
  static RunFolder open(const std::filesystem::path& folder);

  /// A robot's model that is outside the folder is copied in, so that the run outlives it. An
  /// `initial` state is written first, so that the run never exists without it.
  void write_config(const Setting& settings, const Arrays* initial = nullptr);
  /// Throws InputError unless the run could be opened from its folder alone, were `state` saved.
  void require_self_contained(const Config& config, Arrays state) const;
  /// Removes what `create` made.
  void discard() const;
  /// Writes the checkpoint of `epoch`, and then removes all but the last `keep`.
  void save(const Arrays& state, int64_t epoch, int keep) const;
  void save_best(const Arrays& state) const;
  /// Writes the alarm down, and sets aside the checkpoint that its replay will start from.
  void record_alarm(const RecordedAlarm& alarm) const;

  /// For writing. Throws Error if the folder has been removed.
  [[nodiscard]] std::filesystem::path path() const;
  /// For messages: what the user called it, or where it has been moved to.
  [[nodiscard]] std::string name() const;

 private:
  explicit RunFolder(const std::filesystem::path& folder);

  void lock_file();
  [[nodiscard]] std::filesystem::path own_copy(const std::filesystem::path& model) const;
  void write_checkpoint(const std::filesystem::path& file, const Arrays& state) const;

  std::filesystem::path name_;
  std::vector<std::filesystem::path> made_;  ///< The folders that `create` made, innermost first.
  File folder_;
  /// Network file systems lock only files.
  std::optional<File> lock_;
  Setting settings_;
};

}  // namespace keel
