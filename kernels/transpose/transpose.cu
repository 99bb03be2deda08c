// naive: each thread fetches one output element from wherever it lies. Writes coalesce and reads do not.
// tiled: each block moves one tile through shared memory, so that reads and writes both coalesce.
// Bound by memory: every byte is read once and written once.
#include "kernels/common/for_each.cuh"
#include "kernels/transpose/permutation.hpp"

namespace gpukit {
namespace {

template <class Element>
__device__ Element finish(Element value, bool conjugated) {
  if constexpr (kIsComplex<Element>) {
    if (conjugated) return conjugate(value);
  }
  return value;
}

template <class Element>
__global__ void naive_kernel(const __grid_constant__ Permutation permutation, const Element* __restrict__ in,
                             Element* __restrict__ out) {
  const Index count = permutation.count();
  for (Index i = first_index(); i < count; i += index_stride()) {
    out[i] = finish(in[permutation.source(i)], permutation.conjugate);
  }
}

// With few elements a thread, few registers are needed, and a multiprocessor holds enough loads to keep memory busy.
constexpr int kTileThreads = 512;

template <class Element>
constexpr int kSide = sizeof(Element) <= 4 ? 64 : 32;

template <class Element>
__global__ void __launch_bounds__(kTileThreads)
    tiled_kernel(const __grid_constant__ Planes planes, const TileGrid grid, bool conjugated,
                 const Element* __restrict__ in, Element* __restrict__ out) {
  constexpr int kTile = kSide<Element>;
  constexpr int kRowsAtOnce = kTileThreads / kTile;
  __shared__ Element buffer[kTile][kTile + 1];  // the extra column puts a tile's column in 32 different banks

  // The grid covers the output, so that blocks that run together write next to each other.
  const Tile tile = grid.tile(blockIdx.x);
  const Planes::Offsets plane = planes.offsets(tile.layer);
  const int rows = static_cast<int>(smaller<Index>(kTile, planes.rows - tile.column));
  const int columns = static_cast<int>(smaller<Index>(kTile, planes.columns - tile.row));
  const int x = static_cast<int>(threadIdx.x % kTile);
  const int y = static_cast<int>(threadIdx.x / kTile);

  // Loading into registers first keeps all of a thread's loads in flight together.
  Element values[kTile / kRowsAtOnce] = {};
  in += plane.from + (tile.column + y) * planes.in_pitch + tile.row + x;
#pragma unroll
  for (int r = 0; r < kTile; r += kRowsAtOnce) {
    if (y + r < rows && x < columns) values[r / kRowsAtOnce] = in[r * planes.in_pitch];
  }
#pragma unroll
  for (int r = 0; r < kTile; r += kRowsAtOnce) buffer[y + r][x] = values[r / kRowsAtOnce];
  __syncthreads();

  out += plane.to + (tile.row + y) * planes.out_pitch + tile.column + x;
#pragma unroll
  for (int c = 0; c < kTile; c += kRowsAtOnce) {
    if (y + c < columns && x < rows) out[c * planes.out_pitch] = finish(buffer[x][y + c], conjugated);
  }
}

}  // namespace

void launch_naive_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream) {
  visit_element(permutation.element_bytes, [&]<class Element>(Element) {
    naive_kernel<<<stride_blocks(permutation.count()), kBlockThreads, 0, stream>>>(
        permutation, static_cast<const Element*>(in), static_cast<Element*>(out));
  });
}

void launch_tiled_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream) {
  const Planes planes(permutation);
  visit_element(permutation.element_bytes, [&]<class Element>(Element) {
    const TileGrid grid(planes.columns, planes.rows, kSide<Element>, kSide<Element>, planes.count);
    tiled_kernel<<<grid.blocks(), kTileThreads, 0, stream>>>(
        planes, grid, permutation.conjugate, static_cast<const Element*>(in), static_cast<Element*>(out));
  });
}

}  // namespace gpukit
