#pragma once

#include <optional>

#include <keel/core/metrics.h>
#include <keel/core/platform/files.h>
#include <keel/io/formats/csv.h>

namespace keel {

/// A CSV file with a row for each epoch, which users may edit or replace at any time without
/// losing a row. It keeps no rows in memory.
class EpochLog {
 public:
  /// Keeps the file's rows up to `last_epoch`, in order. A file that cannot be read whole is kept
  /// aside under another name, with a warning. A new one starts with `columns`.
  EpochLog(std::filesystem::path path, std::vector<std::string> columns, int64_t last_epoch);

  /// `row` must have an `epoch`. A new name becomes a new column, empty in the earlier rows.
  void append(const Metrics& row);
  /// The rows so far.
  [[nodiscard]] Table table() const;
  void sync() const { file_->sync(); }

 private:
  [[nodiscard]] Table salvage() const;
  void rewrite(const Table& table);

  std::filesystem::path path_;
  std::vector<std::string> columns_;
  int64_t last_epoch_;
  std::optional<File> file_;
  /// The same text in a file with no name, for the rows that an editor's stale copy lacks.
  std::optional<File> backup_;
  uintmax_t size_ = 0;
  std::filesystem::file_time_type written_;
};

}  // namespace keel
