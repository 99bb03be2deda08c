#include "cmd/batch/table.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "cmd/reports.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit::batch {
namespace {

// The cells of a line that this file wrote.
std::vector<std::string> cells_of(std::string_view line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && !(quoted && line.substr(i).starts_with(R"("")"))) {
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      cells.emplace_back();
    } else if (line[i] != '\r') {
      cells.back() += line[i];
      i += line[i] == '"' ? 1 : 0;
    }
  }
  return cells;
}

// Shards that share a table take turns with it. Each turn replaces the file, so a lock on the old one is tried again.
io::Descriptor lock(const std::string& path, const Job& job) {
  while (true) {
    io::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE & ~job.umask));
    struct stat locked{};
    struct stat named{};
    if (!file || flock(file.get(), LOCK_EX) != 0 || fstat(file.get(), &locked) != 0) return file;
    if (stat(path.c_str(), &named) == 0 && named.st_ino == locked.st_ino) return file;
  }
}

}  // namespace

// A spreadsheet would run a name that starts as a formula does. With ./ before it, it is the same file, and text.
std::string Table::cell_for(const std::string& input) {
  std::string cell = input.find_first_of("=+-@\t\r") == 0 ? "./" + input : input;
  std::ranges::replace_if(cell, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\n' && c != '\t'; }, '?');
  return cell;
}

Table::Table(std::string path, Job& job, KeepsRow keeps) : path_(std::move(path)), job_(job), keeps_(std::move(keeps)) {
  struct stat facts{};
  const bool regular =
      !job.stream_named(path_) && (stat(job.locate(path_).c_str(), &facts) != 0 || S_ISREG(facts.st_mode));
  if (regular) {
    const io::OutputFile trial(path_, job);
  } else {
    keeps_ = nullptr;
  }
}

void Table::add(const Outcome& outcome) {
  Row& row = rows_[outcome.index] = {{"input", cell_for(outcome.input)}, {"status", outcome.status()}};
  for (const StageReport& stage : outcome.report.stages) {
    for (const auto& [name, fact] : stage.result) {
      const bool text =
          std::holds_alternative<std::string>(fact) || std::holds_alternative<std::vector<std::string>>(fact);
      row.emplace_back(name, std::holds_alternative<std::monostate>(fact) ? ""
                             : text                                       ? without_formula(to_text(fact))
                                                                          : to_text(fact));
    }
  }
  if (outcome.error) row.emplace_back("message", "error: " + printable(outcome.error->what()));
}

std::vector<Table::Row> Table::earlier_rows() const {
  std::ifstream file(job_.locate(path_));
  std::string line;
  if (!std::getline(file, line) || !line.starts_with(kStart)) return {};
  const std::vector<std::string> names = cells_of(line);
  std::vector<Row> rows;
  while (std::getline(file, line)) {
    for (std::string more; std::ranges::count(line, '"') % 2 == 1 && std::getline(file, more);) (line += '\n') += more;
    const std::vector<std::string> cells = cells_of(line);
    if (cells.size() != names.size()) continue;
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) row.emplace_back(names[i], cells[i]);
  }
  return rows;
}

Index Table::commit() {
  const io::Descriptor turn = keeps_ ? lock(job_.locate(path_), job_) : io::Descriptor();
  std::vector<Row> rows;
  std::map<std::string, size_t> places;
  for (auto& [index, row] : rows_) {
    places[row[0].second] = rows.size();
    rows.push_back(std::move(row));
  }
  const auto is_skipped = [](const Row& row) { return row[1].second == "skipped"; };
  Index without_figures = std::ranges::count_if(rows, is_skipped);
  for (Row& earlier : keeps_ ? earlier_rows() : std::vector<Row>()) {
    const auto place = places.find(earlier[0].second);
    if (place == places.end()) {
      if (keeps_(earlier[0].second)) rows.push_back(std::move(earlier));
    } else if (Row& row = rows[place->second]; is_skipped(row) && row.size() == 2 && earlier[1].second != "failed") {
      row.insert(row.end(), earlier.begin() + 2, earlier.end());
      --without_figures;
    }
  }
  write(rows);
  return without_figures;
}

// The columns are those of all rows, in the order in which they first appear.
void Table::write(const std::vector<Row>& rows) const {
  std::vector<std::string> names{"input", "status"};
  for (const Row& row : rows) {
    for (const auto& [name, cell] : row) {
      if (name != "message" && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  names.emplace_back("message");
  std::string text = csv_row(names);
  for (const Row& row : rows) {
    std::vector<std::string> cells;
    for (const std::string& name : names) {
      const auto found = std::ranges::find(row, name, &Row::value_type::first);
      cells.push_back(found != row.end() ? found->second : "");
    }
    text += csv_row(cells);
  }
  io::OutputFile file(path_, job_);
  file.append(text);
  file.commit();
}

}  // namespace gpukit::batch
