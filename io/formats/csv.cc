#include <keel/io/formats/csv.h>

#include <algorithm>
#include <regex>

#include <keel/core/errors.h>
#include <keel/core/metrics.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>

namespace keel {
namespace {

constexpr size_t kLargestTable = size_t{4} << 30;
// A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first.
constexpr std::string_view kFormulaStarts = "=+-@\t\r'";

void report(const Table::OnFault& on_fault, const Table& table, int64_t line,
            const std::string& reason) {
  const std::string message = concat(table.file, ':', line, ": ", reason);
  if (!on_fault) throw InputError(message);
  on_fault(message);
}

// Splits text into rows of cells (RFC 4180). A quote that is never closed stays a character.
std::vector<Table::Row> split_rows(std::string_view text, char separator, size_t most_rows) {
  std::vector<Table::Row> rows;
  Table::Row row{{}, 1};
  for (size_t at = 0, line = 1; at <= text.size() && rows.size() < most_rows; ++at) {
    const auto end_of_cell = [&](size_t from) {
      return std::min(text.find_first_of(std::string{separator, '\n'}, from), text.size());
    };
    const size_t first = std::min(text.find_first_not_of(' ', at), text.size());
    size_t quote = text.substr(first).starts_with('"') ? text.find('"', first + 1) : text.npos;
    while (quote != text.npos && text.substr(quote).starts_with("\"\"")) {
      quote = text.find('"', quote + 2);
    }
    const bool quoted =
        quote != text.npos && text.find_first_not_of(' ', quote + 1) >= end_of_cell(quote);
    at = end_of_cell(quoted ? quote : first);
    std::string cell(text.substr(first, at - first));
    cell.erase(cell.find_last_not_of(' ') + 1);
    if (quoted) cell = replace_all(cell.substr(1, cell.size() - 2), "\"\"", "\"");
    line += std::ranges::count(cell, '\n');
    const bool guarded = cell.starts_with('\'') && cell.find_first_of(kFormulaStarts, 1) == 1;
    row.cells.push_back(guarded ? cell.substr(1) : cell);
    if (at < text.size() && text[at] == separator) continue;
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
    row = {{}, static_cast<int64_t>(++line)};
  }
  return rows;
}

// The header is the row that names the epoch's column, which a title may precede, or else the
// first.
size_t header_of(const std::vector<Table::Row>& rows) {
  const auto header = std::ranges::find_if(rows, [](const Table::Row& row) {
    return std::ranges::count(row.cells, "epoch", lowercase) > 0;
  });
  return header == rows.end() ? 0 : header - rows.begin();
}

char separator_of(std::string_view text) {
  constexpr size_t kTopRows = 50;
  return std::ranges::max({',', ';', '\t'}, {}, [&](char separator) {
    const std::vector<Table::Row> top = split_rows(text, separator, kTopRows);
    return top.empty() ? std::pair<size_t, size_t>()
                       : std::pair(header_of(top), top[header_of(top)].cells.size());
  });
}

// Where semicolons separate cells, a comma may be the decimal mark. A number such as 0,5 settles
// that, and 1,024 does not.
void read_decimal_commas(Table& table) {
  static const std::regex kWithComma(R"(-?\d+,\d+([eE][-+]?\d+)?)");
  static const std::regex kGrouped(R"(-?[1-9]\d{0,2}[.,]\d{3})");
  std::vector<std::string*> with_comma;
  for (Table::Row& row : table.rows) {
    for (std::string& cell : row.cells) {
      if (cell.size() < 40 && std::regex_match(cell, kWithComma)) with_comma.push_back(&cell);
    }
  }
  const auto is_grouped = [](const std::string* cell) { return std::regex_match(*cell, kGrouped); };
  if (std::ranges::all_of(with_comma, is_grouped)) return;
  for (const Table::Row& row : table.rows) {
    for (const std::string& cell : row.cells) {
      if (cell.find('.') == std::string::npos || cell.size() > 8 || !is_grouped(&cell)) continue;
      report({}, table, row.line,
             concat(cell, " has a point, and other numbers a decimal comma; use only points"));
    }
  }
  for (std::string* cell : with_comma) std::ranges::replace(*cell, ',', '.');
}

// Why a row does not fit the header, or nothing. It may leave out columns of notes at its end.
std::string misfit(const Table::Row& row, const std::vector<bool>& numeric) {
  for (size_t i = 0; i < std::max(row.cells.size(), numeric.size()); ++i) {
    const bool is_missing = i >= row.cells.size() && numeric[i];
    if (is_missing || (i >= numeric.size() && !row.cells[i].empty())) {
      return concat(counted(std::ssize(row.cells), "cell"), " under ",
                    counted(std::ssize(numeric), "column name"),
                    "; the first line must name every column");
    }
    if (i < row.cells.size() && i < numeric.size() && numeric[i] &&
        row.cells[i].find_first_of("\"\n") != std::string::npos) {
      return "a stray quote stands among the numbers";
    }
  }
  return "";
}

}  // namespace

Table Table::read(const std::filesystem::path& file, const OnFault& on_fault) {
  Table table{{}, {}, shown_path(file)};
  std::string text = replace_all(read_file(file, kLargestTable), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  const char separator = separator_of(text);
  std::vector<Row> rows = split_rows(text, separator, text.size());
  if (rows.empty()) throw InputError(concat(table.file, " is empty"));
  const auto header = rows.begin() + static_cast<int64_t>(header_of(rows));
  // That is no fault for a reader, but one who rewrites the file would lose those lines.
  if (header != rows.begin() && on_fault)
    report(on_fault, table, 1, "there is text above the header");
  table.columns = std::move(header->cells);
  while (table.columns.back().empty()) table.columns.pop_back();
  rows.erase(rows.begin(), header + 1);
  if (join(table.columns).find('\0') != std::string::npos) {
    throw InputError(concat(table.file, " is UTF-16, or is not text; save it as UTF-8"));
  }

  std::vector<bool> numeric(table.columns.size());
  for (size_t i = 0; i < numeric.size(); ++i) {
    const auto is_number = [i](const Row& row) {
      return i < row.cells.size() && parse_number(row.cells[i]);
    };
    numeric[i] = 2 * std::ranges::count_if(rows, is_number) >= std::ssize(rows);
  }
  for (Row& row : rows) {
    const bool unfinished =
        &row == &rows.back() && !text.ends_with('\n') && row.cells.size() < numeric.size();
    if (const std::string reason = misfit(row, numeric); reason.empty()) {
      row.cells.resize(numeric.size());
      table.rows.push_back(std::move(row));
    } else if (!unfinished) {
      report(on_fault, table, row.line, reason);
    }
  }
  if (separator != ',') read_decimal_commas(table);
  return table;
}

std::string Table::text() const {
  std::string text = csv_line(columns);
  for (const Row& row : rows) text += csv_line(row.cells);
  return text;
}

size_t Table::find(const std::string& name) const {
  const auto plain = [](const std::string& text) { return replace_all(lowercase(text), " ", "_"); };
  const auto exact = std::ranges::find(columns, name);
  return (exact != columns.end() ? exact : std::ranges::find(columns, plain(name), plain)) -
         columns.begin();
}

std::vector<double> Table::numbers(const std::string& name, const OnFault& on_fault) const {
  std::vector<double> values(rows.size(), kMissing);
  const size_t column = find(name);
  if (column == columns.size()) {
    report(on_fault, *this, 1, concat("there is no column ", name, "; ", suggest(name, columns)));
    return values;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string& cell = rows[i].cells[column];
    if (const auto number = parse_number(cell)) {
      values[i] = *number;
    } else if (!cell.empty() && lowercase(cell) != "nan") {
      report(on_fault, *this, rows[i].line,
             concat(name, " is ", cell.substr(0, 40), ", which is not a number such as -1234.5"));
    }
  }
  return values;
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> written = cells;
  for (std::string& cell : written) {
    if (cell.find_first_of(kFormulaStarts) == 0 && !parse_number(cell)) cell.insert(0, "'");
    if (cell.find_first_of(",;\t\"\r\n") != std::string::npos || cell.starts_with(' ') ||
        cell.ends_with(' ')) {
      cell = concat('"', replace_all(cell, "\"", "\"\""), '"');
    }
  }
  return join(written, ",") + '\n';
}

}  // namespace keel
