// A PNG's compressed rows in three kernels: the filter, a count of the symbols, and, once the host has made a Huffman
// code for each band, their bits. A block holds a chunk in shared memory, and each thread walks one stretch of it.
// Every thread works out where its bits start, so all write at once. Bound by the walk, a byte at a time.
#include "kernels/codec/deflate.hpp"
#include "kernels/codec/paeth.hpp"
#include "kernels/common/grid.hpp"

namespace gpukit {
namespace {

constexpr int kFilterBytes = 8;  // a thread

__global__ void __launch_bounds__(kBlockThreads)
    filter_kernel(const TileGrid grid, const std::uint8_t* __restrict__ picture, Index pitch, int pixel, int flip,
                  std::uint8_t* __restrict__ filtered) {
  const BlockTile tile = grid.tile(blockIdx.x);
  const std::uint8_t* const row = picture + tile.row * pitch;
  std::uint8_t* const out = filtered + tile.row * (pitch + 1) + 1;
  if (tile.column + threadIdx.x == 0) out[-1] = kPaethFilter;
#pragma unroll
  for (int i = 0; i < kFilterBytes; ++i) {
    const Index x = tile.column + threadIdx.x + i * kBlockThreads;
    if (x >= pitch) continue;
    const int left = x >= pixel ? row[x - pixel] : 0;
    const int up = tile.row > 0 ? row[x - pitch] : 0;
    const int corner = x >= pixel && tile.row > 0 ? row[x - pitch - pixel] : 0;
    out[x ^ flip] = paeth_residual<int>(row[x], left, up, corner);
  }
}

// This thread's part of its block's chunk.
struct Stretch {
  const std::uint8_t* bytes;
  int count;
  int previous;

  // All threads of the block construct theirs together.
  __device__ Stretch(const std::uint8_t* __restrict__ all, Index total, unsigned* shared) {
    const Index start = Index{blockIdx.x} * kChunkBytes;
    const int size = static_cast<int>(smaller<Index>(kChunkBytes, total - start));
    for (int i = static_cast<int>(threadIdx.x); 4 * i < size; i += kChunkStretches)
      shared[i] = reinterpret_cast<const unsigned*>(all + start)[i];
    __syncthreads();
    const int first = static_cast<int>(threadIdx.x) * kStretchBytes;
    bytes = reinterpret_cast<const std::uint8_t*>(shared) + first;
    count = larger(0, smaller(kStretchBytes, size - first));
    previous = count == 0 || start + first == 0 ? -1 : all[start + first - 1];
  }

  template <class Emit>
  __device__ __forceinline__ void walk(const Emit& emit) const {
    tokenise(bytes, count, previous, emit);
  }
};

__global__ void __launch_bounds__(kChunkStretches)
    count_kernel(const std::uint8_t* __restrict__ bytes, Index total, BandCounts* bands, unsigned* chunk_symbols) {
  __shared__ unsigned chunk[kChunkBytes / 4];
  __shared__ unsigned counts[kSymbols];
  for (unsigned i = threadIdx.x; i < kSymbols; i += kChunkStretches) counts[i] = 0;
  const Stretch stretch(bytes, total, chunk);
  stretch.walk([&](int symbol, int /*extra*/) { atomicAdd(&counts[symbol], 1); });

  unsigned sum = 0;
  unsigned sum_of_sums = 0;
  for (int i = 0; i < stretch.count; ++i) sum_of_sums += sum += stretch.bytes[i];
  const Index behind = total - (Index{blockIdx.x} * kChunkStretches + threadIdx.x) * kStretchBytes - stretch.count;
  unsigned weighted =
      static_cast<unsigned>((sum_of_sums + sum * (larger<Index>(behind, 0) % kAdlerModulus)) % kAdlerModulus);
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    sum += __shfl_down_sync(~0U, sum, lanes);
    weighted += __shfl_down_sync(~0U, weighted, lanes);
  }
  BandCounts& band = bands[blockIdx.x / kBandChunks];
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&band.sum, sum);
    atomicAdd(&band.weighted_sum, weighted);
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < kSymbols; i += kChunkStretches) {
    chunk_symbols[Index{blockIdx.x} * kSymbols + i] = counts[i];
    if (counts[i] > 0) atomicAdd(&band.symbols[i], counts[i]);
  }
}

__global__ void __launch_bounds__(kChunkStretches)
    output_kernel(const std::uint8_t* __restrict__ bytes, Index total, const BandCode* __restrict__ bands,
                  const unsigned* __restrict__ chunk_symbols, unsigned* words) {
  __shared__ unsigned chunk[kChunkBytes / 4];
  __shared__ unsigned codes[kSymbols];
  __shared__ unsigned own_bits[kChunkStretches];
  __shared__ unsigned earlier_bits[kChunkStretches];  // each thread's share of those of the band's earlier chunks
  const BandCode& band = bands[blockIdx.x / kBandChunks];
  unsigned earlier = 0;
  for (int i = static_cast<int>(threadIdx.x); i < kSymbols; i += kChunkStretches) {
    codes[i] = band.codes[i];
    for (Index other = blockIdx.x / kBandChunks * kBandChunks; other < blockIdx.x; ++other)
      earlier += chunk_symbols[other * kSymbols + i] * ((codes[i] >> 16) + extra_bits(i));
  }
  earlier_bits[threadIdx.x] = earlier;
  const Stretch stretch(bytes, total, chunk);
  unsigned length = 0;
  stretch.walk([&](int symbol, int /*extra*/) { length += (codes[symbol] >> 16) + extra_bits(symbol); });
  own_bits[threadIdx.x] = length;
  __syncthreads();
  Index position = band.first_bit;
  for (unsigned i = 0; i < kChunkStretches; ++i) position += earlier_bits[i] + (i < threadIdx.x ? own_bits[i] : 0);

  // The first word and the last are shared with other threads.
  unsigned* word = words + position / 32;
  const unsigned* const first = word;
  unsigned long long pending = 0;
  unsigned filled = static_cast<unsigned>(position % 32);
  stretch.walk([&](int symbol, int extra) {
    const unsigned code = codes[symbol];
    pending |= static_cast<unsigned long long>((code & 0xffff) | extra << (code >> 16)) << filled;
    filled += (code >> 16) + extra_bits(symbol);
    if (filled < 32) return;
    if (word == first) {
      atomicOr(word, static_cast<unsigned>(pending));
    } else {
      *word = static_cast<unsigned>(pending);
    }
    ++word;
    pending >>= 32;
    filled -= 32;
  });
  if (pending != 0) atomicOr(word, static_cast<unsigned>(pending));
}

unsigned chunks_of(Index count) { return static_cast<unsigned>(divide_up(count, kChunkBytes)); }

}  // namespace

void launch_png_filter(const void* picture, Index height, Index pitch, int pixel_bytes, int sample_bytes,
                       std::uint8_t* filtered, StreamHandle stream) {
  const TileGrid grid(height, pitch, 1, kFilterBytes * kBlockThreads);
  filter_kernel<<<grid.blocks(), kBlockThreads, 0, stream>>>(grid, static_cast<const std::uint8_t*>(picture), pitch,
                                                             pixel_bytes, sample_bytes - 1, filtered);
}

void launch_symbol_count(const std::uint8_t* bytes, Index count, BandCounts* bands, unsigned* chunk_symbols,
                         StreamHandle stream) {
  count_kernel<<<chunks_of(count), kChunkStretches, 0, stream>>>(bytes, count, bands, chunk_symbols);
}

void launch_symbol_output(const std::uint8_t* bytes, Index count, const BandCode* bands, const unsigned* chunk_symbols,
                          unsigned* words, StreamHandle stream) {
  output_kernel<<<chunks_of(count), kChunkStretches, 0, stream>>>(bytes, count, bands, chunk_symbols, words);
}

}  // namespace gpukit
