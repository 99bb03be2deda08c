// The top rung: a float32 product on tensor cores, which multiply only float16.
//
// Each row of A and each column of B, a "line", is scaled by a power of two and cut into a high and a low float16,
// which together hold 22 bits or more. Of the four products of halves, three matter. Tensor cores truncate their sums,
// so they sum only a short stretch, and the running sum is kept outside them.
//
// A complex product is a real one of twice the depth and twice the columns: A's rows are read as they lie in memory,
// and each column of B becomes two, of (re, -im) and of (im, re).
#pragma once

#include "kernels/matmul/product.hpp"

namespace gpukit {

// What the scan finds in a line. The counts are of real numbers.
struct Line {
  unsigned largest;  // the bits of the largest magnitude
  unsigned zeros;
  unsigned minor;  // values below kMinor after scaling, zeros included
  unsigned faint;  // values below kFaint, zeros excluded

  static constexpr float kMinor = 0x1p7F;
  static constexpr float kFaint = 0x1p-2F;  // below this, the low half loses bits

  // The power of two that brings the largest value to between 2^14 and 2^15, as far as a float can.
  [[nodiscard]] GPUKIT_PORTABLE int shift() const { return smaller(127 + 14 - static_cast<int>(largest >> 23), 126); }
  [[nodiscard]] GPUKIT_PORTABLE bool finite() const { return largest < 0x7f800000; }
};

// One operand after splitting, as [matrices][blocks][lines] rows of 128 bytes: 32 high halves, then their low halves.
struct Halves {
  static constexpr int kBlock = 32;
  static constexpr int kRowBytes = 128;

  Index matrices;
  Index blocks;  // an even number, padded with zeros
  Index lines;
  int copies;  // the lines that one of the operand's became
  std::byte* data = nullptr;
  Line* scanned = nullptr;  // [matrices][lines / copies]

  [[nodiscard]] Index bytes() const { return matrices * blocks * lines * kRowBytes; }
  [[nodiscard]] GPUKIT_PORTABLE Index scanned_count() const { return matrices * lines / copies; }

  // The first block of the matrix that a batch uses.
  [[nodiscard]] GPUKIT_PORTABLE Index first_block(Index batch) const { return matrices > 1 ? batch * blocks : 0; }
};

struct SplitProduct {
  Index batches;
  Index depth;  // in real numbers
  Halves a;
  Halves b;
  float* c;

  explicit SplitProduct(const Product& p) : batches(p.batches), c(static_cast<float*>(p.c)) {
    const int parts = p.dtype == DType::kComplex64 ? 2 : 1;
    depth = p.k * parts;
    const Index blocks = 2 * divide_up(depth, Index{2} * Halves::kBlock);
    a = {p.a.batch_stride != 0 ? batches : 1, blocks, p.m, 1};
    b = {p.b.batch_stride != 0 ? batches : 1, blocks, p.n * parts, parts};
  }
};

// Fills in both operands' halves and lines, and worst[0] and worst[1] with each field's maximum over the lines of A and
// of B that are not all zero. The lines and `worst` must start as zeros.
void launch_split(const Product& product, const SplitProduct& split, Line* worst, StreamHandle stream);

// For compute capability 9.0 alone. False if the driver cannot describe the operands to the copy engine.
[[nodiscard]] bool launch_wgmma_product(const SplitProduct& product, int multiprocessors, StreamHandle stream);

// Whether the current device can run the next, which needs code built for 8.0 or later.
bool has_mma_product();
void launch_mma_product(const SplitProduct& product, StreamHandle stream);

}  // namespace gpukit
