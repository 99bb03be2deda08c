// N x 2, 3 or 4 and back, as between pixels and planes. A thread takes 16 bytes of each plane and sorts them in its
// registers. Bound by memory.
#include "kernels/common/grid.hpp"
#include "kernels/transpose/shapes.cuh"

namespace gpukit {
namespace {

template <class Element, int kCount, bool kToPlanes>
__global__ void __launch_bounds__(kBlockThreads)
    skinny_kernel(const __grid_constant__ Planes planes, const TileGrid grid, const Element* __restrict__ in,
                  Element* __restrict__ out) {
  constexpr int kLanes = sizeof(uint4) / sizeof(Element);
  const BlockTile tile = grid.tile(blockIdx.x);
  const Planes::Offsets plane = planes.offsets(tile.layer);
  const Index first = tile.column + threadIdx.x * kLanes;
  if (first >= (kToPlanes ? planes.rows : planes.columns)) return;
  alignas(uint4) Element given[kCount * kLanes];
  alignas(uint4) Element sorted[kCount * kLanes];
#pragma unroll
  for (int v = 0; v < kCount; ++v) {
    const Index from = plane.from + (kToPlanes ? first * kCount + v * kLanes : first + v * planes.in_pitch);
    reinterpret_cast<uint4*>(given)[v] = *reinterpret_cast<const uint4*>(in + from);
  }
#pragma unroll
  for (int i = 0; i < kCount * kLanes; ++i)
    sorted[i] = given[kToPlanes ? i % kLanes * kCount + i / kLanes : i % kCount * kLanes + i / kCount];
#pragma unroll
  for (int v = 0; v < kCount; ++v) {
    const Index to = plane.to + (kToPlanes ? first + v * planes.out_pitch : first * kCount + v * kLanes);
    *reinterpret_cast<uint4*>(out + to) = reinterpret_cast<const uint4*>(sorted)[v];
  }
}

template <class Element, bool kToPlanes>
bool launch(const Planes& planes, const void* in, void* out, StreamHandle stream) {
  constexpr int kLanes = sizeof(uint4) / sizeof(Element);
  const Index count = kToPlanes ? planes.columns : planes.rows;
  const Index length = kToPlanes ? planes.rows : planes.columns;
  const bool interleaved = count == (kToPlanes ? planes.in_pitch : planes.out_pitch);
  if (count > 4 || !interleaved || length % kLanes != 0 || length < kLanes * kBlockThreads) return false;
  const TileGrid grid(1, length, 1, kLanes * kBlockThreads, planes.count);
  const auto kernel = count == 2   ? skinny_kernel<Element, 2, kToPlanes>
                      : count == 3 ? skinny_kernel<Element, 3, kToPlanes>
                                   : skinny_kernel<Element, 4, kToPlanes>;
  kernel<<<grid.blocks(), kBlockThreads, 0, stream>>>(planes, grid, static_cast<const Element*>(in),
                                                      static_cast<Element*>(out));
  return true;
}

}  // namespace

bool launch_skinny_transpose(const Planes& planes, int element_bytes, const void* in, void* out, StreamHandle stream) {
  const auto either = [&]<class Element>(Element) {
    return launch<Element, true>(planes, in, out, stream) || launch<Element, false>(planes, in, out, stream);
  };
  return element_bytes == 1   ? either(std::uint8_t{})
         : element_bytes == 2 ? either(std::uint16_t{})
                              : element_bytes == 4 && either(0U);
}

}  // namespace gpukit
