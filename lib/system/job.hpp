// One invocation's surroundings. A process may serve many at once, so nothing of this is read from the process.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

namespace gpukit {

// Safe for any number of threads.
class Log {
 public:
  virtual ~Log() = default;
  virtual void note(const std::string& message) = 0;    // hidden by -q
  virtual void detail(const std::string& message) = 0;  // shown by -v

  // A line that the next one replaces. Empty clears it.
  virtual void progress(const std::string& /*line*/) {}
};

// The names of a job's unfinished files and folders, so that they can be removed even if its threads cannot be stopped.
class Temporaries {
 public:
  // Runs `make`, which returns whether it made the file, and records the name if so. Does nothing after discard_all.
  template <class Make>
  bool create(const std::string& path, const Make& make) {
    const std::scoped_lock lock(mutex_);
    if (closed_ || !make()) return false;
    paths_.insert(path);
    return true;
  }

  void forget(const std::string& path);
  void discard(const std::string& path);
  void discard_all();

 private:
  std::mutex mutex_;
  std::set<std::string> paths_;
  bool closed_ = false;
};

// This process's, as it is now.
std::map<std::string, std::string> read_environment();

struct Job {
  std::string folder;  // empty when it is the process's own
  pid_t caller = 0;    // whose /dev/fd is meant; 0 for this process
  mode_t umask = 0;    // on top of the process's own
  int input = 0;
  int output = 1;
  int errors = 2;
  std::map<std::string, std::string> environment;
  std::atomic<bool> cancelled = false;
  Temporaries temporaries;

  // The path by which this process reaches what the job calls `path`.
  [[nodiscard]] std::string locate(const std::string& path) const;

  // Where the chain of symbolic links from `path` ends, existing or not. It stops at a name for a descriptor.
  [[nodiscard]] std::string follow(const std::string& path) const;

  // The job's descriptor that `path` means, as /dev/stdout and /dev/fd/63 do.
  [[nodiscard]] std::optional<int> descriptor_named(const std::string& path) const;

  // This process's descriptor for the job's standard output or error, if `path` means one; "-" is the output.
  // Opening such a name anew would give it a file position of its own.
  [[nodiscard]] std::optional<int> stream_named(const std::string& path) const;

  // Empty if unset.
  [[nodiscard]] std::string setting(const std::string& name) const;
};

}  // namespace gpukit
