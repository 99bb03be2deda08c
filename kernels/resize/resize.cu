// One output a thread. The pass down the columns comes first, and its loads coalesce. Bound by the caches.
#include "kernels/common/together.cuh"
#include "kernels/resize/resampling.hpp"

namespace gpukit {

GPUKIT_SHARED_PASS(Resample<std::uint8_t>);
GPUKIT_SHARED_PASS(Resample<std::uint16_t>);
GPUKIT_SHARED_PASS(Resample<float>);
GPUKIT_SHARED_PASS(Resample<double>);

}  // namespace gpukit
