#include "lib/io/tiff/predictor.hpp"

#include <tiff.h>

#include <vector>

namespace gpukit::io {
namespace {

template <class T>
void sum_differences(std::span<std::byte> row, Index step) {
  auto* const samples = reinterpret_cast<T*>(row.data());
  for (Index i = step; i < std::ssize(row) / Index{sizeof(T)}; ++i) samples[i] += samples[i - step];
}

}  // namespace

void undo_predictor(int predictor, std::span<std::byte> row, Index size, Index step) {
  if (predictor == PREDICTOR_HORIZONTAL) {
    (size == 1   ? sum_differences<std::uint8_t>
     : size == 2 ? sum_differences<std::uint16_t>
     : size == 4 ? sum_differences<std::uint32_t>
                 : sum_differences<std::uint64_t>)(row, step);
    return;
  }
  // The row has the highest bytes of all its samples, then the next ones, and so on.
  sum_differences<std::uint8_t>(row, step);
  const std::vector<std::byte> planes(row.begin(), row.end());
  const Index count = std::ssize(row) / size;
  for (Index i = 0; i < count; ++i) {
    for (Index byte = 0; byte < size; ++byte) row[i * size + byte] = planes[(size - 1 - byte) * count + i];
  }
}

}  // namespace gpukit::io
