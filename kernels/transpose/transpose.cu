// naive: each thread fetches one output element from wherever it lies. Writes coalesce and reads do not.
// tiled: each block moves one tile through shared memory, so that reads and writes both coalesce. Shapes
// that would leave square tiles half empty go to the kernels beside this one.
// Bound by memory: every byte is read once and written once.
#include "kernels/common/for_each.cuh"
#include "kernels/transpose/shapes.cuh"

namespace gpukit {
namespace {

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

// The share of square tiles that a plane fills.
double fullness(const Planes& planes, Index side) {
  return static_cast<double>(planes.rows * planes.columns) /
         static_cast<double>(divide_up(planes.rows, side) * divide_up(planes.columns, side) * side * side);
}

// A last axis that stays last is moved in elements of up to 16 bytes.
Permutation widened(Permutation p) {
  while (!p.conjugate && p.extent[p.rank - 1] % 2 == 0 && p.extent[p.rank - 1] > 2 && 8 % p.element_bytes == 0) {
    p.element_bytes *= 2;
    p.extent[p.rank - 1] /= 2;
    for (int axis = 0; axis + 1 < p.rank; ++axis) p.stride[axis] /= 2;
  }
  return p;
}

}  // namespace

void launch_naive_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream) {
  visit_element(permutation.element_bytes, [&]<class Element>(Element) {
    naive_kernel<<<stride_blocks(permutation.count()), kBlockThreads, 0, stream>>>(
        permutation, static_cast<const Element*>(in), static_cast<Element*>(out));
  });
}

void launch_tiled_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream) {
  if (!permutation.moves_last_axis()) {
    if (!launch_boxed_transpose(widened(permutation), in, out, stream))
      launch_naive_transpose(widened(permutation), in, out, stream);
    return;
  }
  const Planes planes(permutation);
  const int bytes = permutation.element_bytes;
  if (launch_skinny_transpose(planes, bytes, in, out, stream)) return;
  if (fullness(planes, 128) > 0.3 && launch_narrow_transpose(planes, bytes, in, out, stream)) return;
  if ((getenv("XBOX") || fullness(planes, bytes <= 4 ? 64 : 32) < 0.7) &&
      launch_boxed_transpose(permutation, in, out, stream))
    return;
  visit_element(permutation.element_bytes, [&]<class Element>(Element) {
    const TileGrid grid(planes.columns, planes.rows, kSide<Element>, kSide<Element>, planes.count);
    tiled_kernel<<<grid.blocks(), kTileThreads, 0, stream>>>(
        planes, grid, permutation.conjugate, static_cast<const Element*>(in), static_cast<Element*>(out));
  });
}

}  // namespace gpukit
