#include "cmd/inspect/watchdog.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "lib/io/files/output_file.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

[[noreturn]] void be_watched(const std::function<void(const Send&)>& work, int link) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Whoever reads the parent's output must see its end even if this process lingers.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(open("/dev/null", O_RDWR), stream);
  const Send tell = [link](const Json& message) {
    const std::string text = json_line(message);
    if (send(link, text.data(), text.size(), 0) < 0) _exit(1);
  };
  try {
    work(tell);
    tell({{"end", nullptr}});
  } catch (...) {
    const Error error = current_error();
    tell({{"end", error.what()}, {"kind", error.kind()}});
  }
  _exit(0);
}

// Its GPU memory should be free before the next job starts.
void dismiss(pid_t* child) {  // NOLINT(readability-non-const-parameter)
  kill(*child, SIGKILL);
  for (const Stopwatch watch; waitpid(*child, nullptr, WNOHANG) == 0 && watch.seconds() < 2;) poll(nullptr, 0, 2);
}

}  // namespace

std::string watch_over(const std::function<void(const Send&)>& work, const Send& receive, double patience,
                       const Workers& workers) {
  std::array<int, 2> ends{-1, -1};
  const bool ready = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  const io::Descriptor hearing(ends[0]);
  io::Descriptor telling(ends[1]);
  pid_t child = ready ? fork() : -1;
  if (child < 0) fail(ErrorKind::kMemory, "cannot start a process: {}.", system_message());
  if (child == 0) be_watched(work, telling.get());
  const std::unique_ptr<pid_t, void (*)(pid_t*)> reaper(&child, dismiss);
  telling.close();

  std::vector<char> text(1 << 20);
  for (Stopwatch silence; silence.seconds() < patience;) {
    workers.check_cancelled();
    if (pollfd request{hearing.get(), POLLIN, 0}; poll(&request, 1, 50) <= 0) continue;
    const ssize_t length = recv(hearing.get(), text.data(), text.size(), 0);
    if (length <= 0) return "the driver crashed its process";
    const Json message = Json::parse(text.begin(), text.begin() + length);
    if (message.contains("kind")) throw Error(message["kind"], message["end"]);
    if (message.contains("end")) return "";
    receive(message);
    silence = {};
  }
  return fmt::format("the driver did not answer within {:g} s", patience);
}

}  // namespace gpukit
