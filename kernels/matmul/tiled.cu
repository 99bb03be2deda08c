// Rung 3: shared memory. Each block computes a 32 x 32 tile of C, one element a thread. It walks along the inner
// dimension, copying a tile of A and one of B to shared memory, where each value is then used 32 times.
// Bound by shared memory: every multiply-add still needs two loads from it.
#include "kernels/common/grid.hpp"
#include "kernels/matmul/product.hpp"

namespace gpukit {
namespace {

constexpr int kSide = 32;

template <class T>
__global__ void __launch_bounds__(kSide* kSide) tiled_kernel(const Product p, const TileGrid grid) {
  __shared__ T a[kSide][kSide];
  __shared__ T b[kSide][kSide];
  const BlockTile tile = grid.tile(blockIdx.x);
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const Index row = tile.row + y;
  const Index column = tile.column + x;

  T sum{};
  for (Index start = 0; start < p.k; start += kSide) {
    a[y][x] = row < p.m && start + x < p.k ? p.a_at<T>(tile.layer, row, start + x) : T{};
    b[y][x] = start + y < p.k && column < p.n ? p.b_at<T>(tile.layer, start + y, column) : T{};
    __syncthreads();  // the tiles are complete
#pragma unroll
    for (int inner = 0; inner < kSide; ++inner) sum += a[y][inner] * b[inner][x];
    __syncthreads();  // nobody still reads them
  }
  if (row < p.m && column < p.n) p.c_at<T>(tile.layer, row, column) = sum;
}

}  // namespace

void launch_tiled_product(const Product& product, StreamHandle stream) {
  const TileGrid grid(product.m, product.n, kSide, kSide, product.batches);
  visit_floating(product.dtype,
                 [&]<class T>(T) { tiled_kernel<T><<<grid.blocks(), dim3(kSide, kSide), 0, stream>>>(product, grid); });
}

}  // namespace gpukit
