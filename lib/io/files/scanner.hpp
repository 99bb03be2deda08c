#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "lib/core/spec.hpp"
#include "lib/io/files/input_file.hpp"

namespace gpukit::io {

template <class T>
T read_number(const void* bytes, bool big_endian = false) {
  std::array<char, sizeof(T)> copy{};
  std::copy_n(static_cast<const char*>(bytes), sizeof(T), copy.begin());
  if (big_endian) std::ranges::reverse(copy);
  return std::bit_cast<T>(copy);
}

// The other way: `bytes` has room for it.
template <class T>
void write_number(void* bytes, T value, bool big_endian = false) {
  auto copy = std::bit_cast<std::array<char, sizeof(T)>>(value);
  if (big_endian) std::ranges::reverse(copy);
  std::ranges::copy(copy, static_cast<char*>(bytes));
}

// Reverses the bytes of each word; and of each value, or each part of a complex one.
void swap_bytes(std::span<std::byte> bytes, Index word);
inline void swap_values(std::span<std::byte> bytes, DType dtype) {
  swap_bytes(bytes, size_of(dtype) / (is_complex(dtype) ? 2 : 1));
}

// Takes bytes off the front of a part of a file, and refuses the file if they run out.
class Scanner {
 public:
  Scanner(std::string_view bytes, const InputFile& file, bool big_endian = false)
      : rest_(bytes), file_(&file), big_endian_(big_endian) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(Index count) {
    if (count < 0 || count > std::ssize(rest_)) file_->reject("is truncated.");
    const std::string_view taken = rest_.substr(0, static_cast<size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T = std::uint8_t>
  Index number() {
    return read_number<T>(take(sizeof(T)).data(), big_endian_);
  }

 private:
  std::string_view rest_;
  const InputFile* file_;
  bool big_endian_;
};

}  // namespace gpukit::io
