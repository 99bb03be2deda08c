// Each element must be its source, exactly. The elements are visited in squares, so that both arrays are read from the
// cache.
#include <algorithm>

#include "lib/arrays/comparison.hpp"
#include "lib/ops/transpose/transpose.hpp"

namespace gpukit {
namespace {

// Some rows and columns of the result, and where they come from. All counts are in elements.
struct Square {
  Index result;
  Index source;
  Index rows;
  Index columns;
  Index result_pitch;  // from one row to the next; the source's rows are neighbours
  Index source_step;   // from one column to the next; the result's are neighbours
};

template <class Word, int kWords = 1>
bool has_same_bits(const Array& result, const Array& source, const Square& s) {
  Word differences = 0;
  for (Index row = 0; row < s.rows; ++row) {
    const Word* const got = result.data<Word>() + kWords * (s.result + row * s.result_pitch);
    const Word* const expected = source.data<Word>() + kWords * (s.source + row);
    for (Index i = 0; i < s.columns; ++i) {
      for (int word = 0; word < kWords; ++word)
        differences |= got[kWords * i + word] ^ expected[kWords * i * s.source_step + word];
    }
  }
  return differences == 0;
}

// For conjugates, and for bits that differ: zeros' signs and NaNs' payloads may.
double error_in(const Array& result, const Array& source, const Square& s, bool conjugate) {
  double worst = 0;
  for (Index row = 0; row < s.rows; ++row) {
    for (Index i = 0; i < s.columns; ++i) {
      const Exact expected = exact_at(source, s.source + row + i * s.source_step);
      worst = worse(worst, scaled_error(exact_at(result, s.result + row * s.result_pitch + i),
                                        conjugate ? std::conj(expected) : expected, 1));
    }
  }
  return worst;
}

}  // namespace

Check TransposeProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  constexpr Index kSide = 32;
  const Array& input = *originals[0];
  Shape shape = result.shape();
  Shape source_strides;
  for (const size_t axis : axes_) source_strides.push_back(strides_of(input.shape())[axis]);
  // A square's rows run along the input's last axis. If that stays last, it has one row, along a further axis of 1.
  auto down = static_cast<size_t>(std::ranges::max_element(axes_) - axes_.begin());
  for (size_t missing = axes_.empty() ? 2 : down + 1 == axes_.size() ? 1 : 0; missing > 0; --missing, down = 0) {
    shape.insert(shape.begin(), 1);
    source_strides.insert(source_strides.begin(), 1);
  }
  const Shape strides = strides_of(shape);
  Shape sides(shape.size(), 1);
  sides[down] = std::min(kSide, shape[down]);
  sides.back() = kSide * kSide / sides[down];
  Shape counts;
  for (size_t axis = 0; axis < shape.size(); ++axis) counts.push_back(divide_up(shape[axis], sides[axis]));

  const Index size = size_of(result.dtype());
  const auto same_bits = size == 1   ? has_same_bits<std::uint8_t>
                         : size == 2 ? has_same_bits<std::uint16_t>
                         : size == 4 ? has_same_bits<std::uint32_t>
                         : size == 8 ? has_same_bits<std::uint64_t>
                                     : has_same_bits<std::uint64_t, 2>;
  const bool conjugate = conjugate_ && is_complex(result.dtype());
  const auto error_at = [&](Index number) {
    Square square{.result_pitch = strides[down], .source_step = source_strides.back()};
    for (size_t axis = shape.size(); axis-- > 0; number /= counts[axis]) {
      const Index first = number % counts[axis] * sides[axis];
      square.result += first * strides[axis];
      square.source += first * source_strides[axis];
      if (axis == down) square.rows = std::min(sides[axis], shape[axis] - first);
      if (axis + 1 == shape.size()) square.columns = std::min(sides[axis], shape[axis] - first);
    }
    if (!conjugate && same_bits(result, input, square)) return 0.0;
    return is_floating(result.dtype()) ? error_in(result, input, square, conjugate) : 1.0;
  };
  return {worst_error(element_count(counts), kSide * kSide, workers, error_at), 0};
}

}  // namespace gpukit
