// A cell a thread, in 16-byte accesses. Bound by memory.
#include "kernels/common/exercise.hpp"
#include "kernels/common/for_each.cuh"

namespace gpukit {
namespace {

// One clock for all multiprocessors.
__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;  // NOLINT(misc-const-correctness)
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spin_kernel(const Exercise exercise) {
  Exercise::Cell times{nanoseconds(), 0};
  while (times.high < times.low + exercise.factor) times.high = nanoseconds();
  *exercise.a = times;
}

}  // namespace

void launch_exercise(const Exercise& exercise, StreamHandle stream) {
  if (exercise.kind == Exercise::kSpin) {
    spin_kernel<<<1, 1, 0, stream>>>(exercise);
  } else {
    const auto blocks = static_cast<unsigned>(divide_up(exercise.cells, kBlockThreads));
    for_each_kernel<<<blocks, kBlockThreads, 0, stream>>>(exercise.cells, exercise);
  }
}

}  // namespace gpukit
