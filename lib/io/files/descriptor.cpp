#include "lib/io/files/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "lib/core/error.hpp"

namespace gpukit::io {
namespace {

constexpr int kLookEveryMilliseconds = 50;
constexpr size_t kPipeBytes = size_t{64} << 10;

void wait_for(int descriptor, short event, const Job& job) {
  pollfd request{descriptor, event, 0};
  while (poll(&request, 1, kLookEveryMilliseconds) <= 0) {
    if (job.cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
  }
}

}  // namespace

bool Descriptor::close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

// Without O_NONBLOCK, opening a named pipe would wait for its writer beyond the reach of Ctrl-C.
Descriptor open_for_reading(const std::string& path, const Job& job) {
  Descriptor file(open(job.locate(path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) fail(ErrorKind::kFile, "cannot open {}: {}.", path, system_message());
  return file;
}

Descriptor open_for_appending(const std::string& path, int flags, const Job& job) {
  const std::optional<int> stream = job.stream_named(path);
  const std::string located = job.locate(path);
  flags = (job.descriptor_named(path) ? 0 : flags) | O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK;
  while (true) {
    Descriptor file(stream ? fcntl(*stream, F_DUPFD_CLOEXEC, 0)
                           : open(located.c_str(), flags, DEFFILEMODE & ~job.umask));
    if (file) return file;
    struct stat facts{};
    const bool awaits_reader = errno == ENXIO && stat(located.c_str(), &facts) == 0 && S_ISFIFO(facts.st_mode);
    if (!awaits_reader) fail(ErrorKind::kFile, "cannot write {}: {}.", path, system_message());
    if (job.cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
    poll(nullptr, 0, kLookEveryMilliseconds);
  }
}

bool read_more(int descriptor, std::string& bytes, size_t enough, const std::string& name, const Job& job) {
  std::string piece(kPipeBytes, '\0');
  while (!job.cancelled) {
    if (bytes.size() >= enough) return false;
    wait_for(descriptor, POLLIN, job);
    const ssize_t count = read(descriptor, piece.data(), piece.size());
    if (count == 0) return true;
    if (count > 0) {
      bytes.append(piece, 0, static_cast<size_t>(count));
    } else if (errno != EINTR && errno != EAGAIN) {
      fail(ErrorKind::kFile, "cannot read {}: {}.", name, system_message());
    }
  }
  fail(ErrorKind::kInterrupted, "interrupted.");
}

void write_all(int descriptor, std::string_view bytes, const std::string& name, const Job& job) {
  while (!bytes.empty()) {
    wait_for(descriptor, POLLOUT, job);
    const ssize_t count = write(descriptor, bytes.data(), std::min(bytes.size(), kPipeBytes));
    if (count < 0 && errno != EINTR && errno != EAGAIN)
      fail(ErrorKind::kFile, "cannot write {}: {}.", name, system_message());
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
}

}  // namespace gpukit::io
