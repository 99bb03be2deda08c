// cuBLAS, for row-major arrays.
#pragma once

#include "kernels/matmul/product.hpp"
#include "lib/core/device.hpp"

namespace gpukit::cuda {

// Opens the library and gives the stream its handle, so that the first timed call does neither.
void start_blas(Stream& stream);

void gemm(const Product& product, Stream& stream);
void geam_transpose(DType dtype, Index rows, Index columns, bool conjugate, const void* in, void* out, Stream& stream);

}  // namespace gpukit::cuda
