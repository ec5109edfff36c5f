#pragma once

#include <vector>

#include <keel/core/metrics.h>
#include <keel/io/files.h>

namespace keel {

/// A CSV file of numbers under a header. Empty cells are `kMissing`.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<double>> rows;

  /// Drops a last line that was cut short. Throws InputError for a cell that is not a number.
  static Table read(const std::filesystem::path& file);
  [[nodiscard]] std::string text() const;
  /// All `kMissing` if there is no such column.
  [[nodiscard]] std::vector<double> column(std::string_view name) const;
};

/// Appends a row at a time, and keeps none in memory.
class CsvLog {
 public:
  /// Replaces the file with `start`.
  CsvLog(std::filesystem::path path, const Table& start);

  /// A name that is new becomes a new column, empty in the earlier rows.
  void append(const Metrics& row);
  void sync() const { file_.sync(); }

 private:
  std::filesystem::path path_;
  std::vector<std::string> columns_;
  File file_;
};

}  // namespace keel
