// OpenBLAS runs on one thread a call, and the work is cut up here. So --threads and Ctrl-C work, concurrent jobs share
// the cores, and the bits do not depend on the number of threads.
#pragma once

#include "lib/device/factoriser.hpp"
#include "lib/system/shared_library.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

const SharedLibrary& openblas();

// Workers::for_ranges, for a body that calls OpenBLAS.
void for_blas_ranges(const Workers& workers, Index count, Index grain, const std::function<void(Index, Index)>& body);

// A matrix times its own transpose is computed as one triangle, and so is exactly symmetric.
void multiply_with_openblas(const Product& product, const Workers& workers);

// The bytes that it needs beside the operands and the result.
Index openblas_scratch(const Product& product);

std::unique_ptr<Factoriser> make_lapack(DType dtype, const Workers& workers);

}  // namespace gpukit
