#include "lib/io/files/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/io/files/gzip.hpp"

namespace gpukit::io {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

}  // namespace

OutputFile::OutputFile(const std::string& path, Job& job)
    : job_(&job), name_(path == "-" ? "standard output" : path), gzipped_(asks_for_gzip(path)) {
  if (path == "-" || job.descriptor_named(path)) {
    descriptor_ = open_for_appending(path, 0, job);
    return;
  }
  const std::string located = job.locate(path);
  struct stat old{};
  const bool exists = stat(located.c_str(), &old) == 0;
  if (exists ? access(located.c_str(), W_OK) != 0 : errno != ENOENT) fail_system();
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open_for_appending(path, 0, job);
    return;
  }
  target_ = job.follow(path);
  create_beside_target();
  if (exists) fchmod(descriptor_.get(), old.st_mode & ACCESSPERMS);  // some file systems have no permissions to keep
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) job_->temporaries.discard(temporary_);
}

template <class Make>
void OutputFile::make_temporary(const Make& make) {
  std::random_device random;
  const std::string path = folder_of(target_) / fmt::format(".gpukit-{:08x}{:08x}.tmp", random(), random());
  if (!job_->temporaries.create(path, [&] { return make(path.c_str()); })) fail_system();
  temporary_ = path;
}

void OutputFile::create_beside_target() {
  const mode_t mode = DEFFILEMODE & ~job_->umask;
  // A file without a name vanishes by itself, even after kill -9. Naming it later goes through /proc.
  if (access("/proc/self/fd", F_OK) == 0)
    descriptor_ = Descriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (descriptor_) return;
  make_temporary([&](const char* path) {
    descriptor_ = Descriptor(open(path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
    return static_cast<bool>(descriptor_);
  });
}

void OutputFile::append(std::string_view bytes) {
  constexpr size_t kMember = size_t{16} << 20;
  while (!bytes.empty()) {
    std::string_view piece = bytes.substr(0, kMember);
    bytes.remove_prefix(piece.size());
    const std::string packed = gzipped_ ? gzip(piece) : "";
    if (gzipped_) piece = packed;
    if (target_.empty()) {
      write_all(descriptor_.get(), piece, name_, *job_);
    } else {
      write_at(std::exchange(end_, end_ + std::ssize(piece)), piece);
    }
  }
}

void OutputFile::reserve(Index bytes) const {
  if (fallocate(descriptor_.get(), 0, 0, bytes) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    fail_system();
}

void OutputFile::write_at(Index offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system();
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += count;
  }
}

void OutputFile::read_back(Index offset, std::span<std::byte> bytes) const {
  if (pread(descriptor_.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) fail_system();
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (job_->cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
  if (temporary_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_.get());
    const auto link_as = [&](const char* path) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_.c_str())) return;
    make_temporary(link_as);  // a link cannot replace a file
  }
  if (!descriptor_.close() || rename(temporary_.c_str(), target_.c_str()) != 0) fail_system();
  job_->temporaries.forget(std::exchange(temporary_, {}));
}

void OutputFile::fail_system() const {
  fail(ErrorKind::kFile, "cannot write {}: {}.", name_,
       errno == ENOENT ? "its folder does not exist" : system_message());
}

}  // namespace gpukit::io
