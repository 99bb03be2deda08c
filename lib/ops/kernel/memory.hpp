// The card's memory that a user's kernel works on. Whatever it may write to is a copy between two guard zones, so that
// every run starts from the same values, and a write just outside an array is noticed.
#pragma once

#include "lib/ops/kernel/source.hpp"

namespace gpukit::kernel {

class Memory {
 public:
  Memory(const std::vector<Argument>& arguments, const std::vector<Parameter>& parameters, const Run& run);

  [[nodiscard]] std::span<void*> launch_arguments() { return pointers_; }

  // Gives inout: its file's values again, and out: zeros.
  void refresh() const;
  void require_guards_intact(const std::string& name) const;

  // As arrays on the host, and into the run's output.
  [[nodiscard]] std::vector<Array> results() const;
  void deliver() const;

 private:
  struct Place {
    const Argument* argument;
    std::string bytes;  // a value, or packed records
    Buffer guarded;
    std::byte* address = nullptr;
  };

  [[nodiscard]] Array fetch(const Place& place) const;

  const Run& run_;
  std::vector<Place> places_;
  std::vector<void*> pointers_;
};

}  // namespace gpukit::kernel
