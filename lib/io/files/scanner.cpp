#include "lib/io/files/scanner.hpp"

#include "lib/system/vectorised.hpp"

namespace gpukit::io {
namespace {

template <Index kWord>
void swap_words(std::span<std::byte> bytes) {
  vectorised(
      [words = reinterpret_cast<std::array<std::byte, kWord>*>(bytes.data()), count = std::ssize(bytes) / kWord] {
        for (Index i = 0; i < count; ++i) {
          const std::array<std::byte, kWord> word = words[i];
          for (Index byte = 0; byte < kWord; ++byte) words[i][byte] = word[kWord - 1 - byte];
        }
      });
}

}  // namespace

void swap_bytes(std::span<std::byte> bytes, Index word) {
  if (word == 2) return swap_words<2>(bytes);
  if (word == 4) return swap_words<4>(bytes);
  if (word == 8) return swap_words<8>(bytes);
  for (auto at = bytes.begin(); word > 1 && bytes.end() - at >= word; at += word) std::reverse(at, at + word);
}

}  // namespace gpukit::io
