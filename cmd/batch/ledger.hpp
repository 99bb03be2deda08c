// The account of a batch: its progress bar, its log, its table and its counts. Safe for any number of lanes.
#pragma once

#include <map>

#include "cmd/batch/shard.hpp"
#include "cmd/batch/table.hpp"
#include "cmd/reports.hpp"
#include "lib/io/files/output_file.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit::batch {

class Ledger {
 public:
  // The table may be null, and the log's path empty. A resumed batch adds to its log.
  Ledger(Session& session, Index total, std::unique_ptr<Table> table, const std::string& log_path, const Shard& shard,
         bool resumed);

  void record(const Outcome& outcome);
  void close();

  [[nodiscard]] Index failed() const { return failed_; }
  [[nodiscard]] Index recorded() const { return done_ + skipped_ + failed_; }
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] Json summary_json() const;

  // The sums over all inputs, under the stages of the last one that was done.
  [[nodiscard]] Report totals() const;

 private:
  void open_log(const Shard& shard, bool resumed);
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
  RunCounters counters_;
  Report last_;
  std::map<std::string_view, Index> by_backend_;
};

// Makes the folder that a file is to go in.
void make_folder_for(const std::string& path, const Job& job);

}  // namespace gpukit::batch
