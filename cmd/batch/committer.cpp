#include "cmd/batch/committer.hpp"

#include <sys/resource.h>

#include <filesystem>
#include <utility>

namespace gpukit::batch {
namespace {

// One wait for the disk costs about the same for one small file as for hundreds.
constexpr std::chrono::milliseconds kGathering{40};

// Every file that waits holds a descriptor, and two groups can exist at once.
size_t largest_group() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 8, 1, 2048);
}

}  // namespace

void Committer::add(Outcome outcome, Files files) {
  static const size_t kLargestGroup = largest_group();
  std::unique_lock lock(queue_mutex_);
  queued_ += std::max<size_t>(files.size(), 1);
  queue_.push_back({std::move(outcome), std::move(files)});
  const bool full = queued_ >= kLargestGroup;
  const bool first = queue_.size() == 1;
  lock.unlock();
  if (full) return commit_group();
  if (first) changed_.notify_one();
}

void Committer::close_lane() {
  const std::scoped_lock lock(queue_mutex_);
  --open_lanes_;
  changed_.notify_one();
}

void Committer::run() {
  for (bool last = false; !last;) {
    std::unique_lock lock(queue_mutex_);
    changed_.wait(lock, [&] { return !queue_.empty() || open_lanes_ == 0; });
    changed_.wait_for(lock, kGathering, [&] { return open_lanes_ == 0; });
    last = open_lanes_ == 0;
    lock.unlock();
    commit_group();
  }
  for (const std::string& folder : folders_) io::sync_folder(folder);
}

void Committer::commit_group() {
  const std::scoped_lock one_at_a_time(group_mutex_);
  std::vector<Entry> group;
  {
    const std::scoped_lock lock(queue_mutex_);
    group.swap(queue_);
    queued_ = 0;
  }
  std::vector<io::OutputFile*> files;
  for (const Entry& entry : group) {
    for (const auto& file : entry.files) files.push_back(file.get());
  }
  io::OutputFile::sync_together(files);
  for (Entry& entry : group) {
    commit(entry);
    ledger_.record(entry.outcome);
  }
}

void Committer::commit(Entry& entry) {
  try {
    for (const auto& file : entry.files) file->sync();
    for (const auto& file : entry.files) {
      file->give_name();
      folders_.insert(std::filesystem::path(session_.job.locate(file->name())).parent_path());
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    entry.outcome.error = error;
    entry.outcome.report.outputs.clear();
    entry.outcome.report.written = false;
    session_.console.error(error.what(), error.quotation());
  }
}

}  // namespace gpukit::batch
