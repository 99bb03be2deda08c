#include "cmd/console.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/io/files/descriptor.hpp"

namespace gpukit {
namespace {

// There is nowhere to report that standard error itself has failed.
void write_aside(const Job& job, std::string_view text) {
  try {
    io::write_all(job.errors, text, "standard error", job);
  } catch (const Error&) {
    return;
  }
}

class JobSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit JobSink(const Job& job) : job_(&job) {}

 protected:
  // A file's name must neither break the line nor steer the terminal.
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::string line;
    for (const char c : message.payload) {
      const auto code = static_cast<unsigned char>(c);
      line += c == '\n' ? "\\n" : code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
    }
    write_aside(*job_, line + "\n");
  }
  void flush_() override {}

 private:
  const Job* job_;
};

constexpr std::string_view kClearLine = "\r\x1b[K";

}  // namespace

Console::Console(Job& job)
    : job_(&job),
      logger_(std::make_shared<spdlog::logger>("gpukit", std::make_shared<JobSink>(job))),
      terminal_(isatty(job.errors) != 0) {}

void Console::set_command(const std::string& name) { prefix_ = "gpukit " + name; }

void Console::set_chain(const std::vector<std::string>& names) {
  set_command(join(names, " then "));
  chain_ = true;
}

void Console::set_verbosity(Verbosity verbosity) {
  constexpr std::array kLevels{spdlog::level::off, spdlog::level::err, spdlog::level::info, spdlog::level::debug};
  logger_->set_level(kLevels.at(static_cast<size_t>(verbosity)));
}

void Console::log(int level, const std::string& message) {
  const auto severity = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(severity)) return;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(status_shown_, false)) write_aside(*job_, kClearLine);
  const std::string prefix = chain_ && severity == spdlog::level::err ? "gpukit" : prefix_;
  logger_->log(severity, spdlog::string_view_t(prefix + ": " + message));
}

void Console::note(const std::string& message) { log(spdlog::level::info, message); }
void Console::detail(const std::string& message) { log(spdlog::level::debug, message); }

void Console::error(const std::string& message, std::string_view quotation) {
  log(spdlog::level::err, message);
  const std::scoped_lock lock(mutex_);
  for (size_t end = 0; !quotation.empty(); quotation.remove_prefix(std::min(end + 1, quotation.size()))) {
    std::string line(quotation.substr(0, end = std::min(quotation.find('\n'), quotation.size())));
    std::ranges::replace(line, '\t', ' ');
    logger_->log(spdlog::level::err, spdlog::string_view_t(line));
  }
}

void Console::print(std::string_view text) { io::write_all(job_->output, text, "standard output", *job_); }
void Console::print_aside(std::string_view text) { write_aside(*job_, text); }

void Console::show_status(const std::string& line) {
  if (!terminal_ || !logger_->should_log(spdlog::level::info)) return;
  const std::scoped_lock lock(mutex_);
  write_aside(*job_, std::string(kClearLine) + line);
  status_shown_ = !line.empty();
}

void NoteTaker::note(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(notes_, message) > 0) return;  // --repeat says things again
  notes_.push_back(message);
  next_->note(message);
}

}  // namespace gpukit
