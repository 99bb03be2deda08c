// The product of halves on Hopper. A block stays on its multiprocessor and takes tile after tile. One thread keeps a
// ring of stages filled through the copy engine. Two groups of four warps each own half a tile: while one adds a
// stage's products to its sums, the other has the tensor cores. Bound by those, and by the card's power limit.
#include <cudaTypedefs.h>

#include "kernels/matmul/split/hopper.cuh"

namespace gpukit {
namespace {

constexpr int kGroupThreads = 128;
constexpr int kGroups = 2;
constexpr int kGroupRows = 64;
constexpr int kRows = kGroups * kGroupRows;
constexpr int kAlignment = 1024;  // the swizzle repeats at this distance
constexpr int kColumns = 128;
constexpr int kBlocks =
    2;  // in a stage. Tiles of 192 columns with one are 6% faster at 8192, but err half as much again.
constexpr int kStages = 3;
constexpr int kBlockOfA = kRows * Halves::kRowBytes;
constexpr int kBlockOfB = kColumns * Halves::kRowBytes;
constexpr int kStageBytes = kBlocks * (kBlockOfA + kBlockOfB);

// A place in the ring. The parity changes with every lap.
struct Cursor {
  int stage = 0;
  unsigned parity = 0;

  __device__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1;
  }
};

struct Ring {
  Barrier filled[kStages];
  Barrier emptied[kStages];
};

__device__ void fetch(const SplitProduct& p, const CUtensorMap& a, const CUtensorMap& b, Ring& ring, unsigned stages) {
  const BandedTiles<kRows, kColumns> tiles(p);
  Cursor at;
  for (Index number = blockIdx.x; number < tiles.count; number += gridDim.x) {
    const BlockTile tile = tiles.tile(number);
    for (int block = 0; block < p.a.blocks; block += kBlocks, at.advance()) {
      const unsigned stage = stages + at.stage * kStageBytes;
      Barrier& filled = ring.filled[at.stage];
      ring.emptied[at.stage].wait(at.parity ^ 1);
      filled.arrive_and_promise(kStageBytes);
      start_box_copy(stage, a, tile.row, p.a.first_block(tile.layer) + block, filled);
      start_box_copy(stage + kBlocks * kBlockOfA, b, tile.column, p.b.first_block(tile.layer) + block, filled);
    }
  }
}

// The small products come first, while the sum that they are truncated to is still small.
__device__ __forceinline__ void multiply_stage(float (&partial)[kColumns / 2], unsigned a, unsigned b) {
  constexpr int kLow = Halves::kRowBytes / 2;
  begin_multiplying(partial);
#pragma unroll
  for (int term = 0; term < 3; ++term) {
#pragma unroll
    for (int step = 0; step < 2 * kBlocks; ++step) {
      const int along = step % 2 * 32;
      multiply(partial, describe_rows(a) + (step / 2 * kBlockOfA + along + (term == 0 ? kLow : 0)) / 16,
               describe_rows(b) + (step / 2 * kBlockOfB + along + (term == 1 ? kLow : 0)) / 16, term + step > 0);
    }
  }
  finish_multiplying(partial);
}

__device__ __forceinline__ void compute(const SplitProduct& p, int group, Ring& ring, unsigned stages) {
  const BandedTiles<kRows, kColumns> tiles(p);
  float partial[kColumns / 2] = {};
  Cursor at;
  for (Index number = blockIdx.x; number < tiles.count; number += gridDim.x) {
    float sums[kColumns / 2] = {};
    for (int block = 0; block < p.a.blocks; block += kBlocks, at.advance()) {
      const unsigned stage = stages + at.stage * kStageBytes;
      ring.filled[at.stage].wait(at.parity);
      multiply_stage(partial, stage + group * kGroupRows * Halves::kRowBytes, stage + kBlocks * kBlockOfA);
      if (threadIdx.x % 32 == 0) ring.emptied[at.stage].arrive();
#pragma unroll
      for (int i = 0; i < kColumns / 2; ++i) sums[i] += partial[i];
    }
    BlockTile corner = tiles.tile(number);
    corner.row += threadIdx.x / 32 * 16;
    store_sums<kColumns / 8>(p, corner, sums);
  }
}

__global__ void __launch_bounds__((kGroups + 1) * kGroupThreads, 1)
    wgmma_kernel(const __grid_constant__ SplitProduct p, const __grid_constant__ CUtensorMap a,
                 const __grid_constant__ CUtensorMap b) {
  extern __shared__ std::byte memory[];
  __shared__ Ring ring;
  if (threadIdx.x < kStages) {
    ring.filled[threadIdx.x].start(1);
    ring.emptied[threadIdx.x].start(kGroups * kGroupThreads / 32);
  }
  __syncthreads();
  const unsigned stages = (shared_address(memory) + kAlignment - 1) / kAlignment * kAlignment;
  // Through a shuffle, the compiler knows that a whole warp has the same value.
  const int group = __shfl_sync(~0U, static_cast<int>(threadIdx.x / kGroupThreads), 0);
  if (group == kGroups) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x % kGroupThreads == 0) fetch(p, a, b, ring, stages);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    compute(p, group, ring, stages);
  }
}

// The driver's function is looked up, so that the program starts where there is no driver.
bool describe(CUtensorMap& map, const Halves& halves, unsigned lines) {
  static const auto kEncode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
  }();
  const cuuint64_t extents[] = {2 * Halves::kBlock, static_cast<cuuint64_t>(halves.lines),
                                static_cast<cuuint64_t>(halves.matrices * halves.blocks)};
  const cuuint64_t strides[] = {Halves::kRowBytes, extents[1] * Halves::kRowBytes};
  const cuuint32_t box[] = {2 * Halves::kBlock, lines, kBlocks};
  const cuuint32_t steps[] = {1, 1, 1};
  return kEncode != nullptr &&
         kEncode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, halves.data, extents, strides, box, steps,
                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

}  // namespace

bool launch_wgmma_product(const SplitProduct& product, int multiprocessors, StreamHandle stream) {
  CUtensorMap a;
  CUtensorMap b;
  if (!describe(a, product.a, kRows) || !describe(b, product.b, kColumns)) return false;
  constexpr int kShared = kStages * kStageBytes + kAlignment;
  cudaFuncSetAttribute(wgmma_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kShared);
  const auto blocks =
      static_cast<unsigned>(smaller<Index>(BandedTiles<kRows, kColumns>(product).count, multiprocessors));
  wgmma_kernel<<<blocks, (kGroups + 1) * kGroupThreads, kShared, stream>>>(product, a, b);
  return true;
}

}  // namespace gpukit
