#include "cmd/batch/ledger.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace gpukit::batch {
namespace {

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

Ledger::Ledger(Session& session, Index total, std::unique_ptr<Table> table, const std::string& log_path,
               const Shard& shard, bool resumed)
    : session_(session), total_(total), log_path_(log_path), table_(std::move(table)) {
  if (!log_path.empty()) open_log(shard, resumed);
}

// Unlike an output, the log is written in place, so that it tells how far a killed batch came. An earlier one stays if
// this run resumes it, or if other shards write to it too. But a line that a full disk cut short has to go.
void Ledger::open_log(const Shard& shard, bool resumed) {
  Job& job = session_.job;
  make_folder_for(log_path_, job);
  log_ = io::open_for_appending(log_path_, O_CREAT, job);
  struct stat facts{};
  if (job.descriptor_named(log_path_) || log_path_ == "-" || fstat(log_.get(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return;
  std::ifstream earlier(job.locate(log_path_));
  Index whole = 0;
  Index size = 0;
  bool stays = resumed;
  for (std::string line; (resumed || shard.count > 1) && std::getline(earlier, line);) {
    size += std::ssize(line) + (earlier.eof() ? 0 : 1);
    if (!earlier.eof()) whole = size;
    const Json entry = stays ? Json() : Json::parse(line, nullptr, false);
    stays |= entry.contains("index") && entry["index"].is_number() &&
             entry["index"].get<Index>() % shard.count != shard.index;
  }
  if ((stays ? whole < size : facts.st_size > 0) && ftruncate(log_.get(), stays ? whole : 0) != 0)
    fail(ErrorKind::kFile, "cannot write {}: {}.", log_path_, system_message());
}

void Ledger::record(const Outcome& outcome) {
  std::string line;
  if (log_) {
    Json json{{"schema", 1},
              {"index", outcome.index},
              {"input", outcome.input},
              {"output", outcome.has_file() ? Json(outcome.paths[0]) : Json()},
              {"status", outcome.status()}};
    json.update(to_json(outcome.report, outcome.paths, outcome.notes));
    if (outcome.error) json["error"] = to_json(*outcome.error);
    line = json_line(json);
  }
  const std::scoped_lock lock(mutex_);
  ++(outcome.error ? failed_ : outcome.skipped ? skipped_ : done_);
  counters_.add(outcome.report.counters);
  if (!outcome.error && !outcome.skipped) {
    last_ = outcome.report;
    unkept_ |= !outcome.has_file() && !outcome.gathered && last_.stages.back().result.empty();
    ++by_backend_[name_of(main_stage(outcome.report).variant->backend)];
  }
  if (log_) io::write_all(log_.get(), line, log_path_, session_.job);
  if (table_) table_->add(outcome);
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
  if (const Index bare = table_->commit(); bare > 0)
    session_.console.note(
        fmt::format("there are no figures for {}, since no earlier table had them.", counted(bare, "skipped input")));
  if (unkept_)
    session_.console.note(
        "--table takes only single numbers, and these results are arrays. To keep them, add -o or --gather.");
}

std::string Ledger::summary() const {
  const double seconds = watch_.seconds();
  return fmt::format("{} done, {} skipped, {} failed{} in {:.2f} s ({:.1f} a second).", done_, skipped_, failed_,
                     recorded() < total_ ? fmt::format(", {} not run", total_ - recorded()) : "", seconds,
                     static_cast<double>(done_) / seconds);
}

Report Ledger::totals() const {
  Report report = last_;
  report.counters = counters_;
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
