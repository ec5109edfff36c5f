#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace keel {

/// A CSV file under a header. Cells stay text, so that what a user has added survives a rewrite.
struct Table {
  struct Row {
    std::vector<std::string> cells;  ///< One for each column.
    int64_t line = 0;
  };
  /// Is told of each fault, as "file:line: reason". If it is empty, a fault throws InputError.
  using OnFault = std::function<void(const std::string&)>;

  std::vector<std::string> columns;
  std::vector<Row> rows{};
  std::string file{};  ///< For messages.

  /// Reads UTF-8 as editors and spreadsheets save it: with any line ends, and commas, semicolons or
  /// tabs. It leaves out a title, empty rows, rows with a fault, and a last row that was cut short.
  static Table read(const std::filesystem::path& file, const OnFault& on_fault = {});
  /// With commas and "\n".
  [[nodiscard]] std::string text() const;

  /// The column of that name, or else one in another letter case or with spaces for its
  /// underscores, or else `columns.size()`.
  [[nodiscard]] size_t find(const std::string& name) const;
  /// `kMissing` stands for an empty cell, and for a fault: a missing column, or other text.
  [[nodiscard]] std::vector<double> numbers(const std::string& name,
                                            const OnFault& on_fault = {}) const;
};

/// One line of a CSV file. No cell can be taken for a formula.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace keel
