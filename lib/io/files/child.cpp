#include "lib/io/files/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "lib/core/error.hpp"

namespace gpukit::io {
namespace {

struct Outcome {
  bool done = false;
  Index bytes = 0;
  ErrorKind kind = ErrorKind::kFile;
  std::array<char, 1024> message{};
};

std::shared_ptr<std::byte> map_shared(int descriptor, Index bytes) {
  const size_t length = static_cast<size_t>(bytes) + 1;
  void* const start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(start), [length](std::byte* mapped) { munmap(mapped, length); }};
}

[[noreturn]] void be_child(const std::function<void(const Reserve&)>& work, int result, int report) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);  // the C library announces a damaged heap there
  Outcome outcome;
  try {
    std::shared_ptr<std::byte> bytes;
    work([&](Index count) {
      if (ftruncate(result, count + 1) != 0) fail(ErrorKind::kMemory, "{}.", system_message());
      outcome.bytes = count;
      return (bytes = map_shared(result, count)).get();
    });
    outcome.done = true;
  } catch (...) {
    const Error error = current_error();
    outcome.kind = error.kind();
    std::string_view(error.what()).copy(outcome.message.data(), outcome.message.size() - 1);
  }
  _exit(write(report, &outcome, sizeof outcome) < 0 ? 1 : 0);
}

}  // namespace

std::pair<std::shared_ptr<std::byte>, Index> in_child(const std::function<void(const Reserve&)>& work,
                                                      const std::string& crashed, const Workers& workers) {
  constexpr int kLookEveryMilliseconds = 50;
  const Descriptor result(memfd_create("result", MFD_CLOEXEC));
  std::array<int, 2> ends{-1, -1};
  const bool ready = result && pipe2(ends.data(), O_CLOEXEC) == 0;
  const Descriptor hearing(ends[0]);
  Descriptor telling(ends[1]);
  pid_t child = ready ? fork() : -1;
  if (child < 0) fail(ErrorKind::kMemory, "cannot start a process: {}.", system_message());
  if (child == 0) be_child(work, result.get(), telling.get());
  const std::unique_ptr<pid_t, void (*)(pid_t*)> reaper(&child, [](pid_t* process) {  // NOLINT(*-non-const-parameter)
    kill(*process, SIGKILL);
    waitpid(*process, nullptr, 0);
  });
  telling.close();
  for (pollfd request{hearing.get(), POLLIN, 0}; poll(&request, 1, kLookEveryMilliseconds) <= 0;)
    workers.check_cancelled();
  Outcome outcome;
  if (read(hearing.get(), &outcome, sizeof outcome) != sizeof outcome) throw Error(ErrorKind::kFile, crashed);
  if (!outcome.done) throw Error(outcome.kind, outcome.message.data());
  return {map_shared(result.get(), outcome.bytes), outcome.bytes};
}

}  // namespace gpukit::io
