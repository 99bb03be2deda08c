#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// Keeps, in order, the words whose flags are not 0.
struct Selection {
  const void* in;  // null stands for the int64 positions from `first` on
  int word;        // 1, 2, 4 or 8 bytes
  Index first;
  int count;
  const std::uint8_t* flags;
  void* out;
  int* kept;  // on the device
};

// Returns CUDA's status. With null scratch it only sets the size of that.
int launch_select(const Selection& selection, void* scratch, size_t& scratch_bytes, StreamHandle stream);

}  // namespace gpukit
