// The GPU's tokens and the host's codes, put together one bit at a time, must make a stream that zlib takes.
#include <gtest/gtest.h>
#include <zlib.h>

#include <random>

#include "lib/device/deflate_layout.hpp"

namespace gpukit {
namespace {

using Bytes = std::vector<std::uint8_t>;
constexpr Index kBandBytes = Index{kChunkBytes} * kBandChunks;

template <class Emit>
void for_tokens(const Bytes& bytes, const Emit& emit) {
  for (Index at = 0; at < std::ssize(bytes); at += kStretchBytes) {
    tokenise(&bytes[at], static_cast<int>(std::min<Index>(kStretchBytes, std::ssize(bytes) - at)),
             at == 0 ? -1 : bytes[at - 1], [&](int symbol, int extra) { emit(at / kBandBytes, symbol, extra); });
  }
}

std::string deflated(const Bytes& bytes) {
  std::vector<BandCounts> counts(static_cast<size_t>(divide_up(std::ssize(bytes), kBandBytes)));
  for_tokens(bytes, [&](Index band, int symbol, int /*extra*/) { ++counts[band].symbols[symbol]; });
  for (size_t i = 0; i < bytes.size(); ++i) {
    counts[0].sum += bytes[i];
    counts[0].weighted_sum += bytes[i] * (bytes.size() - i);
  }
  const DeflateLayout layout(counts, std::ssize(bytes));
  std::string stream(static_cast<size_t>(layout.bytes()), '\0');
  std::vector<BandCode> bands = layout.bands();
  for_tokens(bytes, [&](Index band, int symbol, int extra) {
    const unsigned length = bands[band].codes[symbol] >> 16;
    const unsigned bits = (bands[band].codes[symbol] & 0xffff) | extra << length;
    for (unsigned i = 0; i < length + extra_bits(symbol); ++i) {
      const Index bit = bands[band].first_bit++;
      stream[bit / 8] = static_cast<char>(stream[bit / 8] | (bits >> i & 1U) << bit % 8);
    }
  });
  layout.complete(stream);
  return stream;
}

TEST(Deflate, ZlibReadsItBack) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test repeats
  Bytes every_run;
  Bytes skewed;
  for (size_t length = 1; length < 700; ++length)
    every_run.insert(every_run.end(), length, static_cast<std::uint8_t>(length));
  while (std::ssize(skewed) < 2 * kBandBytes + 1)
    skewed.push_back(static_cast<std::uint8_t>(2 * __builtin_ctzll(random() | 1U << 31) + skewed.size() % 2));
  for (const Bytes& bytes : {Bytes{7}, Bytes(kBandBytes, 0), every_run, skewed}) {
    const std::string stream = deflated(bytes);
    Bytes back(bytes.size());
    uLongf size = back.size();
    EXPECT_EQ(uncompress(back.data(), &size, reinterpret_cast<const Bytef*>(stream.data()), stream.size()), Z_OK);
    EXPECT_TRUE(back == bytes);
  }
}

}  // namespace
}  // namespace gpukit
