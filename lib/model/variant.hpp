// The implementations of an operation, and what the engine chooses among them by.
#pragma once

#include <string_view>

#include "lib/device/device.hpp"

namespace gpukit {

enum class Backend : std::uint8_t { kKernel, kLibrary, kCpu };

constexpr std::string_view name_of(Backend backend) {
  return backend == Backend::kKernel ? "kernel" : backend == Backend::kLibrary ? "library" : "cpu";
}

struct Variant {
  std::string_view name;
  Backend backend;
  std::string_view summary;
  double efficiency = 1;  // the share of the processor's peak rates that it reaches; it only steers the choice
  Library library = Library::kNone;
  std::string_view fallback = {};  // the names of those that take what this one declines, even if it was asked for
  int method = 0;                  // a value of the operation's own enum, where back end and library do not say enough

  [[nodiscard]] bool on_gpu() const { return backend != Backend::kCpu; }

  template <class Method>
  [[nodiscard]] Variant by(Method own) const {
    Variant marked = *this;
    marked.method = static_cast<int>(own);
    return marked;
  }

  template <class Method>
  [[nodiscard]] bool is(Method own) const {
    return method == static_cast<int>(own);
  }
};

// As scratch, it says that no memory would let the problem run whole, since its counters would overflow.
constexpr Index kTooLargeForOnePiece = Index{1} << 56;

struct Cost {
  double bytes = 0;  // moved to and from memory
  double flops = 0;
  double launches = 1;
  Index scratch = 0;       // bytes held beside inputs and results
  bool counted = false;    // the flops are the textbook count, fit to report a rate from, and not a guess
  double delay = 0;        // seconds on a GPU that these rates do not account for
  bool in_double = false;  // the flops are in double precision, although the result is not
  double unread = 0;       // bytes of the inputs that stay in their files
  bool in_single = false;  // the other way round
};

}  // namespace gpukit
