// One element, or one sparse row, a thread. Bound by memory, or by arithmetic for random numbers.
#include "kernels/common/for_each.cuh"
#include "kernels/gen/elasticity.hpp"
#include "kernels/gen/generators.hpp"

namespace gpukit {

template void launch_for_each(Index, const Generate<std::int64_t>&, StreamHandle);
template void launch_for_each(Index, const Generate<float>&, StreamHandle);
template void launch_for_each(Index, const Generate<double>&, StreamHandle);
template void launch_for_each(Index, const Generate<Complex<float>>&, StreamHandle);
template void launch_for_each(Index, const Generate<Complex<double>>&, StreamHandle);
template void launch_for_each(Index, const PoissonRow&, StreamHandle);
template void launch_for_each(Index, const ElasticityRow&, StreamHandle);
template void launch_for_each(Index, const NodeCoordinates&, StreamHandle);

}  // namespace gpukit
