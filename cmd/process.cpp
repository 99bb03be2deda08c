#include "cmd/process.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <system_error>
#include <thread>

#include "cmd/warm/warm.hpp"

namespace gpukit {
namespace {

// With a standard stream closed, the next file opened would take its number and receive its text.
// The stand-in is opened the wrong way round, so that using the stream still fails.
void fill_standard_streams() {
  for (int stream = 0; stream <= 2; ++stream) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", stream == 0 ? O_WRONLY : O_RDONLY) < 0) _exit(1);
  }
}

// Turns Ctrl-C and its kin into the job's cancellation, and ends the process itself if the job is slow to notice.
class Interruptions {
 public:
  explicit Interruptions(Job& job) {
    sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction inherited{};
      if (sigaction(signal, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN) sigaddset(&signals_, signal);
    }
    sigaddset(&signals_, kDismiss);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    try {
      watcher_ = std::thread([this, &job] { watch(job); });
    } catch (const std::system_error&) {  // no more threads are allowed, so the signals keep their usual effect
      pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
    }
  }
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;

  ~Interruptions() {
    if (!watcher_.joinable()) return;
    dismissed_ = true;
    if (caught_ != 0) die_of(caught_);
    pthread_kill(watcher_.native_handle(), kDismiss);
    watcher_.join();
  }

 private:
  static constexpr int kDismiss = SIGURG;  // ignored by default, so nobody misses it

  void watch(Job& job) {
    int signal = kDismiss;
    while (signal == kDismiss) {
      if (sigwait(&signals_, &signal) != 0 || (signal == kDismiss && dismissed_)) return;
    }
    caught_ = signal;
    job.cancelled = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    job.temporaries.discard_all();
    die_of(signal);
  }

  sigset_t signals_{};
  std::atomic<int> caught_ = 0;
  std::atomic<bool> dismissed_ = false;
  std::thread watcher_;
};

// Touching a mapped file past its end raises SIGBUS, from which no thread can be unwound.
void report_shrunken_input(int /*signal*/) {
  constexpr std::string_view kMessage = "gpukit: an input became shorter, or unreadable, while it was being read.\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

bool names_operation(const Words& words, std::string_view name) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == name && (i == 0 || words[i - 1] == "then" || words[i - 1] == "--")) return true;
  }
  return false;
}

// Some commands ask how CUDA starts here and now, which a warm process cannot answer.
bool needs_own_process(const Words& words, const Catalogue& catalogue) {
  if (!words.empty() && (words[0] == kDoctor.name || words[0] == kDeviceQuery.name || words[0] == kBench.name))
    return true;
  return std::ranges::any_of(catalogue, [&](const Declaration& each) {
    return each.hints.runs_user_code && names_operation(words, each.name);
  });
}

}  // namespace

void prepare_to_compute() {
  // A closed pipe and a file-size limit become errors of the write that meets them.
  for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  std::signal(SIGBUS, report_shrunken_input);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;  // stack has all its files open at once, and warm those of many callers
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Threads that map and unmap memory for each block of a file wait for each other, and for its pages.
  mallopt(M_MMAP_THRESHOLD, 10 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_TOP_PAD, 2 << 20);
  setenv("CUDSS_JIT_DISABLE", "1", 0);  // one factorisation would not repay the compiling of its kernels
  // These would lower or change cuBLAS's precision behind the user's back.
  for (const char* name :
       {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"})
    unsetenv(name);
}

void die_of(int signal) {
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(128 + signal);
}

int run_process(const Components& components, Words words) {
  fill_standard_streams();
  const std::string_view link = program_invocation_short_name;
  if (link == kDeviceQuery.name || link == kBandwidthTest.name) words.emplace(words.begin(), link);
  if (const auto program = warm::program_of(words)) return warm::supervise(components, *program);
  const Catalogue catalogue = components.catalogue();
  if (const auto code = needs_own_process(words, catalogue) ? std::nullopt : warm::hand_over(words)) return *code;

  Job job{.environment = read_environment()};
  prepare_to_compute();
  Runtime runtime(components.platform());
  const int code = [&] {
    // doctor forks, and its child would inherit any lock that another thread held. It has no files to remove.
    std::optional<Interruptions> interruptions;
    if (words.empty() || words[0] != kDoctor.name) interruptions.emplace(job);
    return run_command(runtime, catalogue, job, words);
  }();
  // Giving a card's memory back piece by piece takes longer than letting the driver take all of it.
  if (runtime.any_started()) _exit(code);
  return code;
}

}  // namespace gpukit
