// The supervisor never touches CUDA and starts no thread, so it can fork a new worker at any time.
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cmd/usage.hpp"
#include "cmd/warm/protocol.hpp"
#include "cmd/warm/warm.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit::warm {
namespace {

void require(bool success, std::string_view doing) {
  if (!success) fail(ErrorKind::kFile, "cannot {}: {}.", doing, system_message());
}

// In a folder that only this user can enter.
class Listener {
 public:
  Listener() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    for (const char* base :
         std::initializer_list<const char*>{std::getenv("XDG_RUNTIME_DIR"), std::getenv("TMPDIR"), "/tmp"}) {
      if (base == nullptr || base[0] != '/') continue;
      std::string folder = std::string(base) + "/gpukit-XXXXXX";
      if (!address_of(folder + "/socket") || mkdtemp(folder.data()) == nullptr) continue;
      path_ = folder + "/socket";
      break;
    }
    const sockaddr_un address = address_of(path_).value_or(sockaddr_un());
    require(!path_.empty() && bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                listen(socket_.get(), SOMAXCONN) == 0,
            "make a socket in the temporary folder");
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { close(); }

  [[nodiscard]] int get() const { return socket_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

  void close() {
    if (socket_) remove_socket(path_);
    socket_.close();
  }

 private:
  io::Descriptor socket_;
  std::string path_;
};

// A worker must not keep the supervisor's pipes open, nor its folder busy. In a session of its own it is out of reach
// of Ctrl-C, and may use a caller's terminal without being stopped as a background job.
void detach(int listener, int control) {
  setsid();
  std::vector<int> open_files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open_files.push_back(std::stoi(entry.path().filename()));
  for (const int file : open_files) {
    if (file != listener && file != control) close(file);
  }
  for (int stream = 0; stream <= 2; ++stream) require(open("/dev/null", O_RDWR) == stream, "open /dev/null");
  require(chdir("/") == 0, "leave the folder");
}

class Supervisor {
 public:
  explicit Supervisor(const Components& components) : components_(components) {
    sigset_t watched{};
    sigemptyset(&watched);
    for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&watched, signal);
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, &inherited_mask_);
    signals_ = io::Descriptor(signalfd(-1, &watched, SFD_CLOEXEC));
    require(static_cast<bool>(signals_), "watch for signals");
  }

  // Returns the program's wait status.
  int run(const Words& words) {
    start_worker();
    const pid_t program = start_program(words);
    std::optional<int> status;
    while (!status) {
      std::array<pollfd, 2> watched{{{signals_.get(), POLLIN}, {control_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) status = take_signal(program);
      if (watched[1].revents != 0 && !status) start_worker();  // it has retired or died
    }
    listener_.close();
    if (control_) {
      shutdown(control_.get(), SHUT_WR);
      if (!receive_byte(control_.get())) waitpid(worker_, nullptr, 0);
    }
    return *status;
  }

 private:
  void start_worker() {
    // Where workers die as fast as they start, callers are better off alone.
    constexpr int kMostEarlyDeaths = 20;
    early_deaths_ =
        worker_age_.seconds() < 1 && !(control_ && receive_byte(control_.get()) == kRetiring) ? early_deaths_ + 1 : 0;
    worker_age_ = {};
    control_.close();
    std::array ends{-1, -1};
    if (early_deaths_ > kMostEarlyDeaths || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return listener_.close();
    control_ = io::Descriptor(ends[0]);
    const io::Descriptor workers_end(ends[1]);
    worker_ = fork();
    if (worker_ != 0) return;
    try {
      sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
      detach(listener_.get(), ends[1]);
      serve(components_, listener_.get(), ends[1], listener_.path());
    } catch (...) {
      _exit(1);
    }
  }

  pid_t start_program(Words words) {
    const pid_t child = fork();
    require(child >= 0, "start the program");
    if (child != 0) return child;
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
    setenv(kSocketVariable, listener_.path().c_str(), 1);
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    execvp(arguments[0], arguments.data());
    const int code = errno == ENOENT ? 127 : 126;  // as a shell has it
    const std::string message = fmt::format("cannot run {}: {}.", words[0], system_message());
    Job job;
    Console(job).error(message);
    _exit(code);
  }

  // Returns the program's status once it has ended.
  std::optional<int> take_signal(pid_t program) {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
    // What the terminal sends has reached the program already.
    if (signal.ssi_signo != SIGCHLD && (signal.ssi_code != SI_KERNEL || signal.ssi_signo == SIGHUP))
      kill(program, static_cast<int>(signal.ssi_signo));
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == program) return status;
    }
    return std::nullopt;
  }

  const Components& components_;
  Listener listener_;
  sigset_t inherited_mask_{};
  io::Descriptor signals_;
  io::Descriptor control_;
  pid_t worker_ = -1;
  Stopwatch worker_age_;
  int early_deaths_ = 0;
};

// Reached only by words that program_of() does not take.
void explain(Session& /*session*/, const Words& words) {
  parse_words(
      {.name = "warm",
       .arguments = "-- PROGRAM [ARGUMENT...]",
       .summary = std::string(kWarm.summary),
       .examples = {"warm -- sh -c 'for a in 10 20 30; do gpukit rotate data/scene.png --angle $a -o $a.png; done'"}},
      words);
  refuse("a program must follow, as in: gpukit warm -- ./script.sh");
}

}  // namespace

std::optional<Words> program_of(const Words& words) {
  if (words.size() < 2 || words[0] != kWarm.name) return std::nullopt;
  const bool marked = words[1] == "--";
  if (marked ? words.size() == 2 : words[1].starts_with('-')) return std::nullopt;
  return Words(words.begin() + (marked ? 2 : 1), words.end());
}

int supervise(const Components& components, const Words& program) {
  int status = 0;
  try {
    status = Supervisor(components).run(program);
  } catch (...) {
    Job job;
    Console(job).error(current_error().what());
    return 1;
  }
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace gpukit::warm

const gpukit::Command gpukit::kWarm{
    "warm", "Keep the GPU ready while a program runs, so that every gpukit command that it runs starts at once.",
    warm::explain};
