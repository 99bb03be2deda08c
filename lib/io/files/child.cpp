#include "lib/io/files/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "lib/core/error.hpp"

namespace gpukit::io {
namespace {

struct Reply {
  bool done = false;
  ErrorKind kind = ErrorKind::kFile;
  Index bytes = 0;
  std::array<char, 1024> message{};
};

// A number above that of every open file. closefrom() would spare the search, but needs glibc 2.34.
int end_of_descriptors() {
  std::error_code no_proc;
  int end = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc))
    end = std::max(end, std::stoi(entry.path().filename()) + 1);
  return no_proc ? getdtablesize() : end;
}

// A child that lasts would otherwise keep the pipes of other jobs from closing. The C library announces a damaged heap
// on standard error, so the standard streams lead nowhere.
void close_all_but(std::array<int, 3> kept) {
  const int end = end_of_descriptors();
  for (int number = 0; number < end; ++number) {
    if (std::ranges::count(kept, number) == 0) close(number);
  }
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) open("/dev/null", O_RDWR);
}

}  // namespace

char* Child::Mailbox::with_room(Index bytes) {
  if (bytes >= size) {
    const auto length = static_cast<size_t>(bytes) + 1;
    const bool ready = lseek(file.get(), 0, SEEK_END) > bytes || ftruncate(file.get(), bytes + 1) == 0;
    void* const start = ready ? mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
    if (start == MAP_FAILED) fail(ErrorKind::kMemory, "{}.", system_message());
    mapped = {static_cast<std::byte*>(start), [length](std::byte* memory) { munmap(memory, length); }};
    size = bytes + 1;
  }
  return reinterpret_cast<char*>(mapped.get());
}

Child::Child(const Serve& serve, std::string crashed)
    : crashed_(std::move(crashed)),
      requests_{Descriptor(memfd_create("requests", MFD_CLOEXEC))},
      answers_{Descriptor(memfd_create("answers", MFD_CLOEXEC))} {
  std::array<int, 2> ends{-1, -1};
  const bool ready =
      requests_.file && answers_.file && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  line_ = Descriptor(ends[0]);
  Descriptor far_end(ends[1]);
  process_ = ready ? fork() : -1;
  if (process_ < 0) fail(ErrorKind::kMemory, "cannot start a process: {}.", system_message());
  if (process_ == 0) be_child(serve, std::move(far_end));
}

Child::~Child() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void Child::be_child(const Serve& serve, Descriptor line) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  close_all_but({line.get(), requests_.file.get(), answers_.file.get()});
  for (Index size = 0; recv(line.get(), &size, sizeof size, 0) == sizeof size;) {
    Reply reply;
    try {
      serve({requests_.with_room(size), static_cast<size_t>(size)},
            [&](Index bytes) { return reinterpret_cast<std::byte*>(answers_.with_room(reply.bytes = bytes)); });
      reply.done = true;
    } catch (...) {
      const Error error = current_error();
      reply.kind = error.kind();
      std::string_view(error.what()).copy(reply.message.data(), reply.message.size() - 1);
    }
    send(line.get(), &reply, sizeof reply, MSG_NOSIGNAL);
  }
  _exit(0);
}

void Child::ask(std::initializer_list<std::string_view> request, const Workers& workers,
                const std::function<void(std::string_view)>& take) {
  constexpr int kLookEveryMilliseconds = 50;
  const std::scoped_lock lock(mutex_);
  workers.check_cancelled();  // an answer may still be due to a thread that was interrupted
  Index size = 0;
  for (const std::string_view part : request) size += std::ssize(part);
  char* place = requests_.with_room(size);
  for (const std::string_view part : request) place = std::ranges::copy(part, place).out;
  send(line_.get(), &size, sizeof size, MSG_NOSIGNAL);
  for (pollfd wanted{line_.get(), POLLIN, 0}; poll(&wanted, 1, kLookEveryMilliseconds) <= 0;) workers.check_cancelled();
  Reply reply;
  if (recv(line_.get(), &reply, sizeof reply, 0) != sizeof reply) throw Error(ErrorKind::kFile, crashed_);
  if (!reply.done) throw Error(reply.kind, reply.message.data());
  take({answers_.with_room(reply.bytes), static_cast<size_t>(reply.bytes)});
}

std::string Child::ask(std::initializer_list<std::string_view> request, const Workers& workers) {
  std::string copy;
  ask(request, workers, [&](std::string_view answer) { copy = answer; });
  return copy;
}

std::pair<std::shared_ptr<std::byte>, Index> in_child(const std::function<void(const Reserve&)>& work,
                                                      const std::string& crashed, const Workers& workers) {
  Child child([&](std::string_view /*request*/, const Reserve& reserve) { work(reserve); }, crashed);
  Index size = 0;
  child.ask({}, workers, [&](std::string_view answer) { size = std::ssize(answer); });
  return {child.last_answer(), size};
}

}  // namespace gpukit::io
