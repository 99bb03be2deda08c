#include "cmd/batch/ledger.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace gpukit::batch {
namespace {

// A spreadsheet would run a name that starts as a formula does. With ./ before it, it is the same file, and text.
std::string inert_path(const std::string& path) { return path.find_first_of("=+-@\t\r") == 0 ? "./" + path : path; }

std::string clock_text(double seconds) {
  const auto whole = std::lround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void make_folder_for(const std::string& path, const Job& job) {
  const std::string folder = std::filesystem::path(path).parent_path();
  if (folder.empty() || access(job.locate(folder).c_str(), F_OK) == 0) return;
  if (folder != path) make_folder_for(folder, job);
  // Another lane or rank may be making it too.
  if (mkdir(job.locate(folder).c_str(), ACCESSPERMS & ~job.umask) != 0 && errno != EEXIST) {
    fail(ErrorKind::kFile, "cannot make the folder {}: {}.", folder, system_message());
  }
}

void Table::add(Index position, const Outcome& outcome) {
  Row row{inert_path(outcome.input), outcome.status()};
  if (outcome.error) row.error = std::string("error: ") + outcome.error->what();
  for (const StageReport& stage : outcome.report.stages)
    row.facts.insert(row.facts.end(), stage.result.begin(), stage.result.end());
  if (!columns_ && !outcome.error && !outcome.skipped) start(row.facts);
  waiting_.emplace(position, std::move(row));
  write_ready();
}

void Table::start(const Facts& facts) {
  std::vector<std::string> names;
  for (const auto& [name, fact] : facts) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  columns_ = names;
  names.insert(names.begin(), {"input", "status"});
  names.emplace_back("message");
  file_.append(csv_row(names));
}

void Table::write_ready() {
  for (; columns_ && waiting_.contains(next_); waiting_.erase(next_++)) {
    const Row& row = waiting_.at(next_);
    std::vector<std::string> cells{row.input, row.status};
    for (const std::string& column : *columns_) {
      const Fact fact = find_fact(row.facts, column);
      cells.push_back(std::holds_alternative<std::monostate>(fact) ? "" : to_text(fact));
    }
    cells.push_back(row.error);
    file_.append(csv_row(cells));
  }
}

void Table::commit() {
  if (!columns_) start(waiting_.empty() ? Facts() : waiting_.begin()->second.facts);
  write_ready();
  file_.commit();
}

Ledger::Ledger(Session& session, Index total, const std::string& log_path, const std::string& table_path, bool resumed)
    : session_(session), total_(total), log_path_(log_path) {
  Job& job = session.job;
  make_folder_for(table_path, job);
  if (!table_path.empty()) table_ = std::make_unique<Table>(table_path, job);
  if (log_path.empty()) return;
  // Unlike an output, the log is written in place, so that it tells how far a killed batch came.
  make_folder_for(log_path, job);
  log_ = io::open_for_appending(log_path, O_CREAT | (resumed ? 0 : O_TRUNC), job);
}

void Ledger::record(Index position, const Outcome& outcome) {
  std::string line;
  if (log_) {
    Json json{{"schema", 1},
              {"index", outcome.index},
              {"input", outcome.input},
              {"output", outcome.output ? Json(*outcome.output) : Json()},
              {"status", outcome.status()}};
    json.update(to_json(outcome.report, outcome.output, outcome.notes));
    if (outcome.error) json["error"] = to_json(*outcome.error);
    line = json_line(json);
  }
  const std::scoped_lock lock(mutex_);
  ++(outcome.error ? failed_ : outcome.skipped ? skipped_ : done_);
  tally_.add(outcome.report.tally);
  if (!outcome.error && !outcome.skipped) {
    last_ = outcome.report;
    unkept_ |= !outcome.output && last_.stages.back().result.empty();
    ++by_backend_[name_of(main_stage(outcome.report).variant->backend)];
  }
  if (log_) io::write_all(log_.get(), line, log_path_, session_.job);
  if (table_) table_->add(position, outcome);
  show_progress();
}

void Ledger::show_progress() {
  constexpr Index kWidth = 24;
  const double now = watch_.seconds();
  if (now - shown_at_ < 0.1) return;
  shown_at_ = now;
  // Skipped inputs take no time, so they would flatter the rate.
  const double rate = static_cast<double>(done_ + failed_) / now;
  const auto filled = static_cast<size_t>(kWidth * recorded() / total_);
  session_.console.show_status(
      fmt::format("[{:<{}}] {}/{}  {:.1f}/s  {} left", std::string(filled, '#'), kWidth, recorded(), total_, rate,
                  rate > 0 ? clock_text(static_cast<double>(total_ - recorded()) / rate) : "?"));
}

void Ledger::close() {
  session_.console.show_status("");
  if (!table_ || recorded() < total_) return;
  if (skipped_ > 0)
    session_.console.note(
        "the table has no figures for the inputs that were skipped; the log keeps those of earlier runs.");
  if (unkept_)
    session_.console.note("the table takes only single numbers, and these results are arrays. -o keeps them.");
  table_->commit();
}

std::string Ledger::summary() const {
  const double seconds = watch_.seconds();
  return fmt::format("{} done, {} skipped, {} failed{} in {:.2f} s ({:.1f} a second).", done_, skipped_, failed_,
                     recorded() < total_ ? fmt::format(", {} not run", total_ - recorded()) : "", seconds,
                     static_cast<double>(done_) / seconds);
}

Report Ledger::totals() const {
  Report report = last_;
  report.tally = tally_;
  report.total = watch_.seconds();
  return report;
}

Json Ledger::summary_json() const {
  Json json = start_report("batch");
  json["result"] = {
      {"inputs", total_}, {"done", done_}, {"skipped", skipped_}, {"failed", failed_}, {"backends", Json::object()}};
  for (const auto& [backend, count] : by_backend_) json["result"]["backends"][std::string(backend)] = count;
  json["timing_ms"] = timing_json(totals());
  json["warm"] = session_.warm;
  return json;
}

}  // namespace gpukit::batch
