// Weights are in correlation order throughout: weight (r, c) multiplies the neighbour at (top + r, left + c).
// As in SciPy, a zero weight is skipped, so that it does not spread a NaN.
#pragma once

#include "kernels/common/stencil.hpp"

namespace gpukit {

constexpr bool fits_window(const Stencil& stencil) {
  return stencil.rows == stencil.columns && (stencil.rows == 3 || stencil.rows == 5);
}

// Needs fits_window(). The weights are on the host, and travel as the kernel's arguments.
void launch_window_convolution(const Stencil& stencil, const double* weights, const void* in, void* out,
                               StreamHandle stream);

// Any size. The weights are on the device, in the output's type.
void launch_tiled_convolution(const Stencil& stencil, const void* weights, const void* in, void* out,
                              StreamHandle stream);

}  // namespace gpukit
