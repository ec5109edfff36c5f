#include <keel/io/formats/epoch_log.h>

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <map>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

// Adds the columns and epochs of `more` that `table` lacks, and sorts the rows.
void merge_by_epoch(Table& table, const Table& more, int64_t last_epoch,
                    const Table::OnFault& on_fault = {}) {
  std::vector<size_t> places;
  for (const std::string& name : more.columns) {
    const size_t place = table.find(name);
    const bool is_new = place == table.columns.size() || std::ranges::count(places, place) > 0;
    places.push_back(is_new ? table.columns.size() : place);
    if (is_new) table.columns.push_back(name);
  }
  std::map<double, Table::Row> rows;
  for (Table::Row& row : table.rows) {
    row.cells.resize(table.columns.size());
    rows[*parse_number(row.cells[table.find("epoch")])] = std::move(row);
  }
  const std::vector<double> epochs = more.numbers("epoch", on_fault);
  for (size_t i = 0; i < epochs.size(); ++i) {
    if (epochs[i] > static_cast<double>(last_epoch)) continue;
    Table::Row row{std::vector<std::string>(table.columns.size())};
    for (size_t j = 0; j < places.size(); ++j) row.cells[places[j]] = more.rows[i].cells[j];
    const bool placed = epochs[i] > 0 && rows.emplace(epochs[i], std::move(row)).second;
    if (!placed && on_fault) {
      on_fault(concat(more.file, ':', more.rows[i].line, ": its epoch is missing or repeated"));
    }
  }
  table.rows.clear();
  for (auto& [epoch, row] : rows) table.rows.push_back(std::move(row));
}

void keep_aside(const fs::path& file, const std::string& fault) {
  fs::path aside = file;
  for (int copy = 1; exists(aside); ++copy) {
    aside.replace_filename(concat(file.stem().string(), "-unreadable-", copy, ".csv"));
  }
  rename(file, aside);
  warn(concat(fault, ". The file is kept as ", shown_path(aside),
              ", and the log goes on with the rows that could be read"));
}

}  // namespace

EpochLog::EpochLog(fs::path path, std::vector<std::string> columns, int64_t last_epoch)
    : path_(std::move(path)), columns_(std::move(columns)), last_epoch_(last_epoch) {
  rewrite(salvage());
}

Table EpochLog::table() const { return Table::read(backup_->handle()); }

// The rows of the file as it is now, and then those that only the backup has.
Table EpochLog::salvage() const {
  Table rows{{}};
  std::string fault;
  const auto keep_first = [&](const std::string& found) { fault = fault.empty() ? found : fault; };
  try {
    if (exists(path_))
      merge_by_epoch(rows, Table::read(path_, keep_first), last_epoch_, keep_first);
  } catch (const InputError& error) {
    keep_first(error.what());
  }
  if (!fault.empty()) keep_aside(path_, fault);
  if (rows.rows.empty()) rows.columns = columns_;
  if (backup_) merge_by_epoch(rows, table(), last_epoch_);
  return rows;
}

void EpochLog::rewrite(const Table& table) {
  const std::string text = table.text();
  write_atomically(path_, text);
  file_.emplace(path_, O_WRONLY | O_APPEND);
  backup_.emplace(temporary_name(path_), O_WRONLY | O_CREAT | O_TRUNC);
  remove(temporary_name(path_));
  backup_->write(text);
  columns_ = table.columns;
  size_ = text.size();
  written_ = last_write_time(file_->handle());
}

void EpochLog::append(const Metrics& row) {
  const auto is_known = [&](const auto& entry) {
    return std::ranges::count(columns_, entry.first);
  };
  std::error_code gone;
  const bool untouched = equivalent(path_, file_->handle(), gone) &&
                         file_size(path_, gone) == size_ &&
                         last_write_time(path_, gone) == written_;
  if (!untouched || !std::ranges::all_of(row, is_known)) {
    Table table = salvage();
    for (const auto& [name, value] : row) {
      // A spreadsheet may have changed the letter case of a name.
      const size_t place = table.find(name);
      const bool is_taken = place < table.columns.size() && table.columns[place] != name &&
                            std::ranges::count(row, table.columns[place], &Metrics::Entry::first);
      (place == table.columns.size() || is_taken ? table.columns.emplace_back()
                                                 : table.columns[place]) = name;
    }
    for (Table::Row& earlier : table.rows) earlier.cells.resize(table.columns.size());
    rewrite(table);
  }
  std::vector<std::string> cells;
  cells.reserve(columns_.size());
  for (const std::string& name : columns_) {
    cells.push_back(std::isnan(row[name]) ? "" : format_number(row[name]));
  }
  const std::string line = csv_line(cells);
  file_->write(line);
  backup_->write(line);
  size_ += line.size();
  written_ = last_write_time(file_->handle());
  last_epoch_ = std::llround(row["epoch"]);
}

}  // namespace keel
