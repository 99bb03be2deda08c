// Code that was compiled at run time, loaded on a card.
#pragma once

#include <array>

#include "lib/device/workspace.hpp"

struct CUmod_st;
struct CUfunc_st;

namespace gpukit::cuda {

int architecture_of(Card& card);  // 90 for sm_90

using Extents = std::array<Index, 3>;  // x first

struct Geometry {
  Extents grid{1, 1, 1};
  Extents block{1, 1, 1};
  Index shared_bytes = 0;  // dynamic

  [[nodiscard]] Index threads() const { return block[0] * block[1] * block[2]; }
};

struct Resources {
  Index registers = 0;  // a thread
  Index shared_bytes = 0;
  Index local_bytes = 0;
  Index most_threads = 0;       // in a block
  Index most_shared_bytes = 0;  // dynamic
};

class Kernel {
 public:
  // `arguments` points to each argument's bytes.
  void launch(const Geometry& geometry, std::span<void*> arguments, Stream& stream) const;

  // Launches, waits, and returns the seconds on the card's clock. A fault is an error that names the kernel as `name`.
  double run(const Geometry& geometry, std::span<void*> arguments, Stream& stream, const std::string& name) const;

  [[nodiscard]] Resources resources() const;
  void allow_shared(Index bytes) const;
  [[nodiscard]] Index fullest_block(Index shared_bytes) const;

  // The share of a multiprocessor's warps that can be resident.
  [[nodiscard]] double occupancy(const Geometry& geometry) const;

 private:
  friend class Module;
  std::shared_ptr<CUmod_st> module_;
  CUfunc_st* function_ = nullptr;
  int device_ = 0;
};

class Module {
 public:
  Module(const std::string& image, const Workspace& workspace);
  [[nodiscard]] Kernel kernel(const std::string& symbol) const;

 private:
  std::shared_ptr<CUmod_st> module_;
  int device_;
};

// Makes room for more of a kernel's printf than CUDA's 1 MiB. Works only before the first that prints.
constexpr Index kPrintBytes = Index{64} << 20;
void enlarge_print_buffer();

}  // namespace gpukit::cuda
