// One index a thread. Bound by memory, and small beside the factorisation.
#include "kernels/common/for_each.cuh"
#include "kernels/solve/passes.hpp"

namespace gpukit {

template void launch_for_each(Index, const MeasureColumns<double>&, StreamHandle);
template void launch_for_each(Index, const MeasureColumns<Complex<double>>&, StreamHandle);
template void launch_for_each(Index, const Arrange<double>&, StreamHandle);
template void launch_for_each(Index, const Arrange<Complex<double>>&, StreamHandle);
template void launch_for_each(Index, const FindAsymmetry<double>&, StreamHandle);
template void launch_for_each(Index, const FindAsymmetry<Complex<double>>&, StreamHandle);

}  // namespace gpukit
