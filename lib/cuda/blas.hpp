// cuBLAS, for row-major arrays.
#pragma once

#include "lib/device/device.hpp"
#include "lib/device/factoriser.hpp"

namespace gpukit::cuda {

// Opens the library and gives the stream its handle, so that the first timed call does neither.
void start_blas(Stream& stream);

void gemm(const Product& product, Stream& stream);
void geam_transpose(DType dtype, Index rows, Index columns, bool conjugate, const void* in, void* out, Stream& stream);

// As Factoriser::solve_triangle, and so column-major.
void trsm(DType dtype, const Slab& a, bool lower, bool adjoint, const Slab& b, Stream& stream);

}  // namespace gpukit::cuda
