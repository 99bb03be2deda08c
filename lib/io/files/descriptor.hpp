// File descriptors: ownership, and blocking reads and writes that a cancelled job gets out of.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "lib/system/job.hpp"

namespace gpukit::io {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // False, with errno set, if the system reports a write that failed late.
  bool close();

 private:
  int number_ = -1;
};

Descriptor open_for_reading(const std::string& path, const Job& job);

// "-" is standard output. `flags` are open()'s further ones; a name for a descriptor is never truncated.
Descriptor open_for_appending(const std::string& path, int flags, const Job& job);

// `name` is for messages.
// Adds to `bytes` until they are `enough`, and returns whether the end came first.
bool read_more(int descriptor, std::string& bytes, size_t enough, const std::string& name, const Job& job);
void write_all(int descriptor, std::string_view bytes, const std::string& name, const Job& job);

}  // namespace gpukit::io
