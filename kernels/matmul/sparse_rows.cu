// One element a thread. Bound by memory, and by the longest row.
#include "kernels/common/for_each.cuh"
#include "kernels/matmul/sparse_rows.hpp"

namespace gpukit {

template void launch_for_each(Index, const SparseRowProduct<float>&, StreamHandle);
template void launch_for_each(Index, const SparseRowProduct<double>&, StreamHandle);
template void launch_for_each(Index, const SparseRowProduct<Complex<float>>&, StreamHandle);
template void launch_for_each(Index, const SparseRowProduct<Complex<double>>&, StreamHandle);

}  // namespace gpukit
