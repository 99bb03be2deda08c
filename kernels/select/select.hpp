#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// Keeps, in order, the words whose bits are set.
struct Selection {
  static constexpr Index kTile = 1024;

  const void* in;  // null stands for the int64 positions
  int word;        // 1, 2, 4 or 8 bytes
  Index count;
  const unsigned* bits;  // those past `count` may hold anything
  Index* ends;           // scratch: for each tile, the number kept up to its end
  void* out;

  [[nodiscard]] GPUKIT_PORTABLE Index tiles() const { return divide_up(count, kTile); }
};

// Returns CUDA's status. With null scratch it only sets the size of that.
int launch_select(const Selection& selection, void* scratch, size_t& scratch_bytes, StreamHandle stream);

}  // namespace gpukit
