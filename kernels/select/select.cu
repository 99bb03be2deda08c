// CUB's selection: one pass, in which each block learns from those before it where its words go. Bound by memory.
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "kernels/select/select.hpp"

namespace gpukit {

int launch_select(const Selection& s, void* scratch, size_t& scratch_bytes, StreamHandle stream) {
  const auto keep = [&](auto in, auto* out) {
    return cub::DeviceSelect::Flagged(scratch, scratch_bytes, in, s.flags + s.first, out, s.kept, s.count, stream);
  };
  const auto keep_words = [&]<class Word>(Word) {
    return keep(static_cast<const Word*>(s.in) + s.first, static_cast<Word*>(s.out));
  };
  if (s.in == nullptr) return keep(thrust::counting_iterator<Index>(s.first), static_cast<Index*>(s.out));
  switch (s.word) {
    case 1: return keep_words(std::uint8_t{});
    case 2: return keep_words(std::uint16_t{});
    case 4: return keep_words(std::uint32_t{});
    default: return keep_words(std::uint64_t{});
  }
}

}  // namespace gpukit
