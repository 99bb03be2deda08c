// The account of a batch: its progress bar, its log, its table and its counts. Safe for any number of lanes.
#pragma once

#include <map>

#include "cmd/reports.hpp"
#include "lib/core/stopwatch.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit::batch {

struct Outcome {
  Index index = 0;
  std::string input;
  std::optional<std::string> output;
  bool skipped = false;
  std::optional<Error> error;
  Report report;
  std::vector<std::string> notes;

  [[nodiscard]] const char* status() const { return error ? "failed" : skipped ? "skipped" : "done"; }
};

// Rows in the order of the inputs, whatever order they finish in. The columns are those of the first result.
class Table {
 public:
  Table(const std::string& path, Job& job) : file_(path, job) {}

  // `position` counts this shard's inputs from 0.
  void add(Index position, const Outcome& outcome);
  void commit();

 private:
  struct Row {
    std::string input;
    std::string status;
    std::string error;
    Facts facts;
  };

  void start(const Facts& facts);
  void write_ready();

  io::OutputFile file_;
  std::optional<std::vector<std::string>> columns_;
  std::map<Index, Row> waiting_;
  Index next_ = 0;
};

class Ledger {
 public:
  // Either path may be empty. A resumed batch adds to its log.
  Ledger(Session& session, Index total, const std::string& log_path, const std::string& table_path, bool resumed);

  void record(Index position, const Outcome& outcome);
  void close();

  [[nodiscard]] Index failed() const { return failed_; }
  [[nodiscard]] Index recorded() const { return done_ + skipped_ + failed_; }
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] Json summary_json() const;

  // The sums over all inputs, under the stages of the last one that was done.
  [[nodiscard]] Report totals() const;

 private:
  void show_progress();

  Session& session_;
  Index total_;
  std::string log_path_;
  io::Descriptor log_;
  std::unique_ptr<Table> table_;
  Stopwatch watch_;
  std::mutex mutex_;
  double shown_at_ = 0;
  Index done_ = 0;
  Index skipped_ = 0;
  bool unkept_ = false;  // a result went nowhere
  Index failed_ = 0;
  Tally tally_;
  Report last_;
  std::map<std::string_view, Index> by_backend_;
};

// Makes the folder that a file is to go in.
void make_folder_for(const std::string& path, const Job& job);

}  // namespace gpukit::batch
