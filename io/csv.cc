#include <keel/io/csv.h>

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

constexpr size_t kLargestTable = size_t{4} << 30;
// A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first.
constexpr std::string_view kFormulaStarts = "=+-@\t\r'";

std::string name_cell(const std::string& name) {
  std::string cell = name.find_first_of(kFormulaStarts) == 0 ? "'" : "";
  for (const char letter : name) cell.append(letter == '"' ? 2 : 1, letter);
  return name.find_first_of(",\"\r\n") == std::string::npos ? cell : concat('"', cell, '"');
}

std::string row_text(const std::vector<double>& values) {
  std::string text;
  for (const double& value : values) {
    if (&value != values.data()) text += ',';
    if (!std::isnan(value)) text += format_number(value);
  }
  return text + '\n';
}

// Takes one whole line off the front of `text`. Returns no cells if there is none.
std::vector<std::string> take_line(std::string_view& text) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"' && !(quoted && text.substr(i).starts_with("\"\""))) {
      quoted = !quoted;
    } else if (quoted) {
      cells.back() += letter;
      i += letter == '"' ? 1 : 0;
    } else if (letter == ',') {
      cells.emplace_back();
    } else if (letter == '\n') {
      text.remove_prefix(i + 1);
      return cells;
    } else if (letter != '\r') {
      cells.back() += letter;
    }
  }
  return {};
}

File rewrite(const std::filesystem::path& path, const Table& table) {
  write_atomically(path, table.text());
  return {path, O_WRONLY | O_APPEND};
}

}  // namespace

Table Table::read(const std::filesystem::path& file) {
  const std::string bytes = read_file(file, kLargestTable);
  std::string_view text = bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Table table{take_line(text), {}};
  for (std::string& name : table.columns) name.erase(0, name.starts_with('\'') ? 1 : 0);
  for (auto cells = take_line(text); !cells.empty(); cells = take_line(text)) {
    const auto refuse = [&](const std::string& reason) {
      throw InputError(concat(file.string(), ':', table.rows.size() + 2, ": ", reason));
    };
    if (cells == std::vector<std::string>{""}) continue;
    if (cells.size() != table.columns.size()) {
      refuse(concat(cells.size(), " cells under ", table.columns.size(), " column names"));
    }
    std::vector<double> row;
    for (const std::string& cell : cells) {
      row.push_back(parse_number(cell).value_or(kMissing));
      if (!cell.empty() && std::isnan(row.back())) refuse(concat(cell, " is not a number"));
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::string Table::text() const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), name_cell);
  std::string text = join(names, ",") + '\n';
  for (const std::vector<double>& row : rows) text += row_text(row);
  return text;
}

std::vector<double> Table::column(std::string_view name) const {
  const size_t index = std::ranges::find(columns, name) - columns.begin();
  std::vector<double> values(rows.size(), kMissing);
  for (size_t i = 0; i < rows.size() && index < columns.size(); ++i) values[i] = rows[i][index];
  return values;
}

CsvLog::CsvLog(std::filesystem::path path, const Table& start)
    : path_(std::move(path)), columns_(start.columns), file_(rewrite(path_, start)) {}

void CsvLog::append(const Metrics& row) {
  const size_t known = columns_.size();
  for (const auto& [name, value] : row) {
    if (std::ranges::find(columns_, name) == columns_.end()) columns_.push_back(name);
  }
  if (columns_.size() > known) {
    Table table = Table::read(path_);
    table.columns = columns_;
    for (std::vector<double>& old : table.rows) old.resize(columns_.size(), kMissing);
    file_ = rewrite(path_, table);
  }
  std::vector<double> values(columns_.size());
  std::ranges::transform(columns_, values.begin(), [&](const auto& name) { return row[name]; });
  file_.write(row_text(values));
}

}  // namespace keel
