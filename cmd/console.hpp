#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "lib/system/job.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace gpukit {

enum class Verbosity : std::uint8_t { kSilent, kQuiet, kNormal, kVerbose };

// All that a job says, on the job's own streams.
class Console final : public Log {
 public:
  explicit Console(Job& job);

  // Each line begins with the command, or with all those of a chain. A chain's error names its own stage instead.
  void set_command(const std::string& name);
  void set_chain(const std::vector<std::string>& names);

  void set_verbosity(Verbosity verbosity);

  void note(const std::string& message) override;
  void detail(const std::string& message) override;
  void progress(const std::string& line) override { show_status(line); }
  void error(const std::string& message, std::string_view quotation = {});

  // Results go to standard output; what was asked for beside them, such as --timing, to standard error.
  void print(std::string_view text);
  void print_aside(std::string_view text);

  // A line that the next one replaces. It appears only on a terminal. Empty clears it.
  void show_status(const std::string& line);

 private:
  void log(int level, const std::string& message);

  Job* job_;
  std::shared_ptr<spdlog::logger> logger_;
  std::string prefix_ = "gpukit";
  bool chain_ = false;
  bool terminal_;
  std::mutex mutex_;
  bool status_shown_ = false;
};

// Keeps one input's notes for its report, and passes them on.
class NoteTaker final : public Log {
 public:
  explicit NoteTaker(Log& next) : next_(&next) {}

  void note(const std::string& message) override;
  void detail(const std::string& message) override { next_->detail(message); }
  void progress(const std::string& line) override { next_->progress(line); }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  Log* next_;
  std::mutex mutex_;
  std::vector<std::string> notes_;
};

}  // namespace gpukit
