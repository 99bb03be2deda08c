// Commits a batch's outputs in groups, so that the lanes go on with their next inputs while the disk catches up.
#pragma once

#include <condition_variable>
#include <set>

#include "cmd/batch/ledger.hpp"

namespace gpukit::batch {

// An input is entered in the ledger only once its outputs have their names. Entries keep the order in which they came.
class Committer {
 public:
  using Files = std::vector<std::unique_ptr<io::OutputFile>>;

  Committer(Ledger& ledger, Session& session, int lanes) : ledger_(ledger), session_(session), open_lanes_(lanes) {}

  // For the lanes. A lane that finds the queue full commits it itself.
  void add(Outcome outcome, Files files);
  void close_lane();

  // Commits whatever has gathered, again and again, until every lane is closed.
  void run();

 private:
  struct Entry {
    Outcome outcome;
    Files files;
  };

  void commit_group();
  void commit(Entry& entry);

  Ledger& ledger_;
  Session& session_;
  std::mutex group_mutex_;         // held while a group is committed
  std::set<std::string> folders_;  // those that have new names
  std::mutex queue_mutex_;
  std::condition_variable changed_;
  std::vector<Entry> queue_;
  size_t queued_ = 0;  // files, counting an entry without one as one
  int open_lanes_;
};

}  // namespace gpukit::batch
