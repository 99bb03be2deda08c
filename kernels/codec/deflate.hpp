// Deflate as a GPU can do it: the only matches are repeats of the byte before, so every stretch of the input is coded
// by itself, and a band of stretches shares one Huffman code.
#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

constexpr int kStretchBytes = 258;    // a thread's; the longest match, which has a code of its own
constexpr int kChunkStretches = 128;  // a block's
constexpr int kChunkBytes = kStretchBytes * kChunkStretches;
constexpr int kBandChunks = 16;
constexpr int kSymbols = 286;  // 256 bytes, the end of a block, and 29 lengths
constexpr int kEndOfBlock = 256;
constexpr unsigned kAdlerModulus = 65521;

// The extra bits that follow a symbol. A match's include one bit, 0, for its distance.
GPUKIT_PORTABLE constexpr int extra_bits(int symbol) {
  return symbol <= kEndOfBlock ? 0 : symbol < 265 || symbol == 285 ? 1 : (symbol - 261) / 4 + 1;
}

// Calls emit(symbol, extra) for a stretch. `previous` is the byte before it, or -1 if there is none.
template <class Emit>
GPUKIT_PORTABLE void tokenise(const std::uint8_t* bytes, int count, int previous, const Emit& emit) {
  constexpr int kShortestMatch = 3;
  const auto emit_repeats = [&](int run) {
    if (run < kShortestMatch) {
      for (int i = 0; i < run; ++i) emit(previous, 0);
      return;
    }
    const int length = run - kShortestMatch;
    int bits = 0;
    while (length >> bits >= 8) ++bits;
    run == kStretchBytes ? emit(285, 0) : emit(257 + 4 * bits + (length >> bits), length & ((1 << bits) - 1));
  };
  int run = 0;
  for (int i = 0; i < count; ++i) {
    if (bytes[i] == previous) {
      ++run;
      continue;
    }
    emit_repeats(run);
    run = 0;
    emit(previous = bytes[i], 0);
  }
  emit_repeats(run);
}

// What the first pass learns of a band. With n bytes, Adler-32 needs their sum, and that of byte i times n - i.
struct BandCounts {
  unsigned symbols[kSymbols];
  unsigned long long sum;
  unsigned long long weighted_sum;
};

// What the host makes of it.
struct BandCode {
  Index first_bit;           // of its symbols in the stream
  unsigned codes[kSymbols];  // the bits in the order of the stream, and their number times 2^16
};

// Each row with the number of the Paeth filter in front, and with the high bytes of 16-bit samples first.
void launch_png_filter(const void* picture, Index height, Index pitch, int pixel_bytes, int sample_bytes,
                       std::uint8_t* filtered, StreamHandle stream);

// `bytes` must have room to a multiple of 4. The counts and the stream's words must start as zeros.
void launch_symbol_count(const std::uint8_t* bytes, Index count, BandCounts* bands, unsigned* chunk_symbols,
                         StreamHandle stream);
void launch_symbol_output(const std::uint8_t* bytes, Index count, const BandCode* bands, const unsigned* chunk_symbols,
                          unsigned* words, StreamHandle stream);

}  // namespace gpukit
