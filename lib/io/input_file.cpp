#include "lib/io/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "lib/core/error.hpp"
#include "lib/io/gzip.hpp"

namespace gpukit::io {

InputFile::InputFile(const std::string& path, const Job& job, bool unzip)
    : name_(path == "-" ? "standard input" : path) {
  struct stat facts{};
  if (path != "-") {
    descriptor_ = open_for_reading(path, job);
    if (fstat(descriptor_.get(), &facts) != 0) fail(ErrorKind::kFile, "cannot open {}: {}.", name_, system_message());
    if (S_ISDIR(facts.st_mode)) reject("is a folder. To run a command on each file in it, use gpukit batch.");
  }
  size_ = facts.st_size;
  if (!S_ISREG(facts.st_mode)) {
    bytes_ = read_to_end(descriptor_ ? descriptor_.get() : job.input, name_, job);
    size_ = std::ssize(bytes_);
    descriptor_.close();
  }
  if (unzip && is_gzip(head(2))) {
    bytes_ = gunzip(contents(), name_);
    size_ = std::ssize(bytes_);
  }
  if (size_ == 0) reject("is empty.");
}

void InputFile::read(Index offset, std::span<std::byte> bytes) const {
  if (offset + std::ssize(bytes) > size_) reject("is truncated.");
  if (!descriptor_) {
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(static_cast<size_t>(offset), bytes.size()),
                      bytes.begin());
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_.get(), bytes.data(), bytes.size(), offset);
    if (count == 0) reject("became shorter while it was being read.");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(ErrorKind::kFile, "cannot read {}: {}.", name_, system_message());
    bytes = bytes.subspan(static_cast<size_t>(count));
    offset += count;
  }
}

std::string InputFile::head(Index count) const {
  std::string bytes(static_cast<size_t>(std::min(count, size_)), '\0');
  read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string_view InputFile::contents() {
  if (descriptor_) bytes_ = head(size_);
  descriptor_.close();
  return bytes_;
}

void InputFile::prefetch(const std::function<bool()>& wanted) const {
  constexpr Index kStep = Index{512} << 10;  // the system cuts a longer request down to its read-ahead window
  for (Index offset = 0; descriptor_ && offset < size_ && wanted(); offset += kStep) {
    posix_fadvise(descriptor_.get(), offset, kStep, POSIX_FADV_WILLNEED);  // advice only
  }
}

void InputFile::reject(std::string_view what) const { fail(ErrorKind::kFile, "{} {}", name_, what); }

}  // namespace gpukit::io
