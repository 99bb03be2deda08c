#include "lib/io/files/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit::io {

InputFile::InputFile(const std::string& path, const Job& job, std::optional<Index> limit, const Screen& screen)
    : name_(path == "-" ? "standard input" : path) {
  struct stat facts{};
  if (path != "-") {
    descriptor_ = open_for_reading(path, job);
    if (fstat(descriptor_.get(), &facts) != 0) fail(ErrorKind::kFile, "cannot open {}: {}.", name_, system_message());
    if (S_ISDIR(facts.st_mode))
      reject(
          "is a folder. To run a command on each file in it, use gpukit batch. To treat its files as one array, start "
          "the chain with stack.");
  }
  if (S_ISREG(facts.st_mode)) {
    size_ = facts.st_size;
    if (!job.descriptor_named(path)) path_ = job.locate(path);
  } else {
    const int stream = descriptor_ ? descriptor_.get() : job.input;
    const Index most = std::min(limit.value_or(INT64_MAX), host_memory_size() / 2);
    std::string bytes;
    if (!read_more(stream, bytes, kHead, name_, job)) {
      screen(*this, bytes);
      if (!read_more(stream, bytes, static_cast<size_t>(most) + 1, name_, job)) {
        reject(fmt::format("goes on past {}, but a pipe is held in memory. Save it to a file first.",
                           describe_bytes(static_cast<double>(most))));
      }
    }
    hold(std::move(bytes));
  }
  if (size_ == 0) reject("is empty.");
  set_limit(limit, size_);
}

void InputFile::set_limit(std::optional<Index> given, Index size) {
  allowed_ = given.value_or(std::max(kAlwaysAllowed, std::min(size, INT64_MAX / kOrdinaryRatio) * kOrdinaryRatio));
}

InputFile InputFile::standing_for(std::string name, std::optional<Index> limit, Index size) {
  InputFile file;
  file.name_ = std::move(name);
  file.set_limit(limit, size);
  return file;
}

void InputFile::hold(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  bytes_ = {owner, reinterpret_cast<std::byte*>(owner->data())};
  size_ = std::ssize(*owner);
  descriptor_.close();
}

InputFile InputFile::unpacked(std::string name, std::shared_ptr<std::byte> bytes, Index size) const {
  InputFile file;
  file.name_ = std::move(name);
  file.bytes_ = std::move(bytes);
  file.size_ = size;
  file.allowed_ = allowed_;
  return file;
}

InputFile InputFile::unpacked(std::string name, std::string bytes) const {
  InputFile file = unpacked(std::move(name), nullptr, 0);
  file.hold(std::move(bytes));
  if (file.size_ == 0) file.reject("is empty.");
  return file;
}

void InputFile::read(Index offset, std::span<std::byte> bytes) const {
  if (offset < 0 || offset > size_ - std::ssize(bytes)) reject("is truncated.");
  if (!descriptor_) {
    std::copy_n(bytes_.get() + offset, bytes.size(), bytes.begin());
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

std::string InputFile::text(Index offset, Index count) const {
  if (count < 0 || count > size_) reject("is truncated.");
  std::string bytes(static_cast<size_t>(count), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string_view InputFile::contents() {
  if (descriptor_) {
    bytes_ = size_ > host_memory_size() ? Buffer() : obtain_host_memory(size_);
    if (!bytes_) throw std::bad_alloc();
    read(0, {bytes_.get(), static_cast<size_t>(size_)});
    descriptor_.close();
  }
  return {reinterpret_cast<const char*>(bytes_.get()), static_cast<size_t>(size_)};
}

// A mapping ends the process, with a message, if the file shrinks under it, so it serves only where a copy would not
// fit.
Buffer InputFile::view(Index offset) const {
  if (!descriptor_) return {bytes_.get() + offset, [owner = bytes_](std::byte*) {}};
  if (size_ < host_memory_size() / 2) return {};
  const auto length = static_cast<size_t>(size_);
  void* const start = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor_.get(), 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<std::byte*>(start) + offset, [start, length](std::byte*) { munmap(start, length); }};
}

void InputFile::prefetch(const std::function<bool()>& wanted) const {
  constexpr Index kStep = Index{512} << 10;  // the system cuts a longer request down to its read-ahead window
  for (Index offset = 0; descriptor_ && offset < size_ && wanted(); offset += kStep) {
    posix_fadvise(descriptor_.get(), offset, kStep, POSIX_FADV_WILLNEED);  // advice only
  }
}

Index InputFile::limit() const { return std::min(allowed_, host_memory_size()); }

void InputFile::admit_parts(double decoded, double least_size) const {
  if (least_size > static_cast<double>(size_)) {
    reject(fmt::format("is truncated or damaged: its header promises {}, more than a file of {} can hold.",
                       describe_bytes(decoded), describe_bytes(static_cast<double>(size_))));
  }
  if (decoded > static_cast<double>(allowed_)) {
    reject(fmt::format("would decode to {}, past the limit of {}. If you trust it, raise --input-limit.",
                       describe_bytes(decoded), describe_bytes(static_cast<double>(allowed_))));
  }
}

void InputFile::admit(double decoded, double least_size) const {
  admit_parts(decoded, least_size);
  if (decoded > static_cast<double>(limit())) {
    fail(ErrorKind::kMemory, "{} would decode to {}, but this process may have only {} of memory.", name_,
         describe_bytes(decoded), describe_bytes(static_cast<double>(limit())));
  }
}

void InputFile::reject(std::string_view what) const { fail(ErrorKind::kFile, "{} {}", name_, what); }

}  // namespace gpukit::io
