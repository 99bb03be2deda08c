// The product of halves with the instructions that every card since Ampere has. A block takes one tile, through a ring
// of three stages; each of its eight warps owns 64 x 32 results. Bound by the rate at which a warp can issue products.
#include "kernels/common/async_copy.cuh"
#include "kernels/matmul/split/tiles.cuh"

namespace gpukit {
namespace {

constexpr int kSide = 128;
constexpr int kStages = 3;
constexpr int kChunks = Halves::kRowBytes / sizeof(uint4);  // of 8 halves, in a row

// A row's chunks are shuffled by its number, so that the same chunk of eight rows lies in different banks.
struct Panel {
  uint4 chunks[kSide][kChunks];

#if __CUDA_ARCH__ >= 800
  __device__ uint4& at(unsigned line, unsigned chunk) { return chunks[line][chunk ^ line % kChunks]; }
#endif
};

struct Stage {
  Panel a;
  Panel b;
};

#if __CUDA_ARCH__ >= 800

// Lines past the end repeat the last one; their results are not stored.
__device__ void start_fetching(Panel& panel, const Halves& halves, Index block, Index first_line) {
  const uint4* const rows = reinterpret_cast<const uint4*>(halves.data) + block * halves.lines * kChunks;
#pragma unroll
  for (unsigned i = 0; i < kSide; i += kBlockThreads / kChunks) {
    const unsigned line = i + threadIdx.x / kChunks;
    start_wide_copy(&panel.at(line, threadIdx.x % kChunks),
                    rows + smaller(first_line + line, halves.lines - 1) * kChunks + threadIdx.x % kChunks);
  }
}

// Four 8 x 8 matrices. Each thread of the warp names one of their rows.
__device__ __forceinline__ void load_matrices(unsigned (&to)[4], const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(&row))
               : "memory");
}

// d += a b, for 16 x 8 results and 16 of depth.
__device__ __forceinline__ void multiply(float (&d)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The small products come first, while the sum that they are truncated to is still small.
__device__ __forceinline__ void multiply_stage(float (&sums)[4][16], Stage& stage, unsigned top, unsigned left) {
  const unsigned lane = threadIdx.x % 32;
  unsigned b[4][2][4];  // by piece, and high or low
#pragma unroll
  for (int i = 0; i < 8; ++i)
    load_matrices(b[i / 2][i % 2], stage.b.at(left + i / 2 * 8 + lane % 8, i % 2 * 4 + lane / 8));
#pragma unroll
  for (int row = 0; row < 4; ++row) {
    unsigned a[2][2][4];  // by high or low, and step
#pragma unroll
    for (int i = 0; i < 4; ++i)
      load_matrices(a[i / 2][i % 2], stage.a.at(top + row * 16 + lane % 16, 2 * i + lane / 16));
    float partial[4][4] = {};
#pragma unroll
    for (int i = 0; i < 6; ++i) {
#pragma unroll
      for (int piece = 0; piece < 4; ++piece)
        multiply(partial[piece], a[i / 2 == 0][i % 2], &b[piece][i / 2 == 1][i % 2 * 2]);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[row][i] += partial[i / 4][i % 4];
  }
}

#endif

__global__ void __launch_bounds__(kBlockThreads) mma_kernel(const __grid_constant__ SplitProduct p) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ Stage stages[];
  const BlockTile tile = BandedTiles<kSide, kSide>(p).tile(blockIdx.x);
  const auto fetch = [&](int block) {
    if (block < p.a.blocks) {
      start_fetching(stages[block % kStages].a, p.a, p.a.first_block(tile.layer) + block, tile.row);
      start_fetching(stages[block % kStages].b, p.b, p.b.first_block(tile.layer) + block, tile.column);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  const unsigned top = threadIdx.x / 128 * 64;
  const unsigned left = threadIdx.x / 32 % 4 * 32;
  float sums[4][16] = {};
  for (int block = 0; block < kStages - 1; ++block) fetch(block);
  for (int block = 0; block < p.a.blocks; ++block) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    fetch(block + kStages - 1);
    multiply_stage(sums, stages[block % kStages], top, left);
  }
#pragma unroll
  for (int row = 0; row < 4; ++row)
    store_sums<4>(p, {tile.layer, tile.row + top + 16 * row, tile.column + left}, sums[row]);
#endif
}

}  // namespace

bool has_mma_product() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, mma_kernel) == cudaSuccess && attributes.ptxVersion >= 80;
}

void launch_mma_product(const SplitProduct& product, StreamHandle stream) {
  constexpr int kShared = kStages * sizeof(Stage);
  cudaFuncSetAttribute(mma_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kShared);
  const TileGrid grid(product.a.lines, product.b.lines, kSide, kSide, product.batches);
  mma_kernel<<<grid.blocks(), kBlockThreads, kShared, stream>>>(product);
}

}  // namespace gpukit
