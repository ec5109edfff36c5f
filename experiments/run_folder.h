#pragma once

#include <keel/experiments/stored_run.h>
#include <keel/io/files.h>

namespace keel {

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
