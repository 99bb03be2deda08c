// Each vertex keeps its neighbours as a row of bits. Eliminating one adds its row to those of its neighbours.
#include <algorithm>
#include <array>
#include <bit>

#include "lib/algebra/ordering/graph.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit::ordering {
namespace {

// Numbers the vertices that it is shown, up to a limit. Neighbours past that are overlooked, which only costs quality.
class Numbering {
 public:
  static constexpr int kMost = 1024;

  Numbering() { vertices_.fill(-1); }

  // -1 past the limit.
  int number_of(int vertex) {
    size_t slot = static_cast<std::uint32_t>(vertex) * 2654435761U >> (32 - kSlotBits);
    while (vertices_[slot] >= 0 && vertices_[slot] != vertex) slot = (slot + 1) % vertices_.size();
    if (vertices_[slot] < 0) {
      if (count_ == kMost) return -1;
      vertices_[slot] = vertex;
      numbers_[slot] = count_++;
    }
    return numbers_[slot];
  }

  [[nodiscard]] int count() const { return count_; }

 private:
  static constexpr int kSlotBits = 11;
  std::array<int, 1 << kSlotBits> vertices_;
  std::array<int, 1 << kSlotBits> numbers_{};
  int count_ = 0;
};

}  // namespace

void order_by_minimum_degree(const Graph& graph, std::span<int> vertices) {
  constexpr size_t kRowWords = Numbering::kMost / 64;
  constexpr int kEliminated = Numbering::kMost + 1;
  const std::vector<int> given(vertices.begin(), vertices.end());
  const size_t count = given.size();
  Numbering numbering;
  for (const int vertex : given) numbering.number_of(vertex);

  // A row holds its own vertex too.
  std::vector<std::array<std::uint64_t, kRowWords>> rows(count);
  std::vector<int> degrees(count);
  const auto bit = [](size_t number) { return std::uint64_t{1} << number % 64; };
  for (size_t i = 0; i < count; ++i) {
    rows[i][i / 64] |= bit(i);
    for (const int neighbour : graph.around(given[i])) {
      if (const int number = numbering.number_of(neighbour); number >= 0) rows[i][number / 64] |= bit(number);
    }
    degrees[i] = static_cast<int>(std::min<size_t>(graph.around(given[i]).size() + 1, Numbering::kMost));
  }

  const size_t words = (static_cast<size_t>(numbering.count()) + 63) / 64;
  vectorised([&] {  // which also brings the instruction that counts bits
    for (int& next : vertices) {
      int least = kEliminated;
      for (const int degree : degrees) least = std::min(least, degree);
      const auto pivot = static_cast<size_t>(std::ranges::find(degrees, least) - degrees.begin());
      next = given[pivot];
      degrees[pivot] = kEliminated;
      rows[pivot][pivot / 64] &= ~bit(pivot);
      for (size_t word = 0; word * 64 < count; ++word) {
        for (std::uint64_t left = rows[pivot][word]; left != 0; left &= left - 1) {
          const size_t i = word * 64 + static_cast<size_t>(std::countr_zero(left));
          if (i >= count) break;
          rows[i][pivot / 64] &= ~bit(pivot);
          int degree = 0;
          for (size_t w = 0; w < words; ++w) degree += std::popcount(rows[i][w] |= rows[pivot][w]);
          degrees[i] = degree;
        }
      }
    }
  });
}

}  // namespace gpukit::ordering
