#include "lib/io/files/seekable.hpp"

#include <unistd.h>

#include <algorithm>

#include "lib/core/error.hpp"

namespace gpukit::io {

Index Seekable::read(void* bytes, Index count) noexcept {
  count = std::max<Index>(0, std::min(count, size_ - position_));
  const std::span target(static_cast<std::byte*>(bytes), static_cast<size_t>(count));
  if (count == 0 || spool_ != nullptr) return 0;
  try {
    if (input_ != nullptr) {
      input_->read(position_, target);
      for (const Patch& patch : patches_) {
        const Index end = std::min(position_ + count, patch.offset + std::ssize(patch.bytes));
        for (Index at = std::max(position_, patch.offset); at < end; ++at)
          target[at - position_] = static_cast<std::byte>(patch.bytes[at - patch.offset]);
      }
    } else if (output_->seekable()) {
      output_->read_back(position_, target);
    } else {
      gathered_.copy(static_cast<char*>(bytes), target.size(), static_cast<size_t>(position_));
    }
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }
  position_ += count;
  return count;
}

Index Seekable::write(const void* bytes, Index count) noexcept {
  if (input_ != nullptr) return -1;
  const std::string_view source(static_cast<const char*>(bytes), static_cast<size_t>(count));
  try {
    if (output_ != nullptr && output_->job().cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
    if (spool_ != nullptr) {
      spool_->write_at(position_, source);
    } else if (output_->seekable()) {
      output_->write_at(position_, source);
    } else {
      gathered_.resize(static_cast<size_t>(std::max(size_, position_ + count)));
      std::ranges::copy(source, gathered_.begin() + position_);
    }
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }
  position_ += count;
  size_ = std::max(size_, position_);
  return count;
}

Index Seekable::seek(Index offset, int whence) noexcept {
  const Index from = whence == SEEK_CUR ? position_ : whence == SEEK_END ? size_ : 0;
  if (__builtin_add_overflow(from, offset, &offset) || offset < 0) return -1;
  return position_ = offset;
}

void Seekable::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Seekable::finish() {
  rethrow();
  output_->append(gathered_);
}

}  // namespace gpukit::io
