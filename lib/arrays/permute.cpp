#include "lib/arrays/permute.hpp"

#include <algorithm>
#include <cstring>

#include "lib/core/error.hpp"

namespace gpukit {
namespace {

// Runs along the last axis are contiguous on both sides.
void copy_runs(const Permutation& p, const std::byte* in, std::byte* out, const Workers& workers) {
  const Index length = p.extent[p.rank - 1];
  workers.for_ranges(p.count(), kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end;) {
      const Index run = std::min(end - i, length - i % length);
      std::memcpy(out + i * p.element_bytes, in + p.source(i) * p.element_bytes,
                  static_cast<size_t>(run * p.element_bytes));
      i += run;
    }
  });
}

// Each tile passes through a buffer that fits the first-level cache, so both arrays are walked along their rows.
// Walking columns directly would, for a pitch that is a power of two, keep evicting the same few cache sets.
template <class Element>
void copy_tiles(const Permutation& p, const Element* in, Element* out, const Workers& workers) {
  constexpr int kSide = sizeof(Element) <= 4 ? 64 : 32;
  const Planes planes(p);
  const Index down = divide_up(planes.rows, kSide);
  const Index across = divide_up(planes.columns, kSide);
  const Index tile_size = std::min<Index>(planes.rows, kSide) * std::min<Index>(planes.columns, kSide);
  workers.for_ranges(planes.count * down * across, 8 * grain_for(tile_size), [&](Index begin, Index end) {
    Element buffer[kSide][kSide];
    for (Index tile = begin; tile < end; ++tile) {
      const auto [from, to] = planes.offsets(tile / (down * across));
      const Index row = tile % down * kSide;
      const Index column = tile / down % across * kSide;
      const Index rows = std::min<Index>(kSide, planes.rows - row);
      const Index columns = std::min<Index>(kSide, planes.columns - column);
      for (Index r = 0; r < rows; ++r)
        std::copy_n(in + from + (row + r) * planes.in_pitch + column, columns, buffer[r]);
      for (Index c = 0; c < columns; ++c) {
        Element* const line = out + to + (column + c) * planes.out_pitch + row;
        for (Index r = 0; r < rows; ++r) line[r] = buffer[r][c];
      }
    }
  });
}

template <class T>
void conjugate_all(Complex<T>* values, Index count, const Workers& workers) {
  workers.for_ranges(count, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) values[i].im = -values[i].im;
  });
}

}  // namespace

Permutation plan_permutation(const Spec& input, const std::vector<size_t>& axes, bool conjugate) {
  const Shape strides = strides_of(input.shape);
  Permutation p{.element_bytes = static_cast<int>(size_of(input.dtype)),
                .conjugate = conjugate && is_complex(input.dtype)};
  for (const size_t axis : axes) {
    const Index extent = input.shape[axis];
    if (extent == 1) continue;
    if (p.rank > 0 && p.stride[p.rank - 1] == strides[axis] * extent) {
      p.extent[p.rank - 1] *= extent;
    } else {
      if (p.rank == kMaxRank) refuse("at most {} axes can be reordered at once.", kMaxRank);
      p.extent[p.rank++] = extent;
    }
    p.stride[p.rank - 1] = strides[axis];
  }
  if (p.rank == 0) {
    p.extent[0] = p.stride[0] = 1;
    p.rank = 1;
  }
  const Index run = p.extent[p.rank - 1];
  if (p.rank > 1 && !p.moves_last_axis() && !p.conjugate && is_element_size(run * p.element_bytes)) {
    p.element_bytes *= static_cast<int>(run);
    --p.rank;
    for (int axis = 0; axis < p.rank; ++axis) p.stride[axis] /= run;
  }
  return p;
}

void permute(const Permutation& permutation, const std::byte* in, std::byte* out, const Workers& workers) {
  if (permutation.count() == 0) return;
  if (permutation.moves_last_axis()) {
    visit_element(permutation.element_bytes, [&]<class Element>(Element) {
      copy_tiles(permutation, reinterpret_cast<const Element*>(in), reinterpret_cast<Element*>(out), workers);
    });
  } else {
    copy_runs(permutation, in, out, workers);
  }
  if (!permutation.conjugate) return;
  if (permutation.element_bytes == sizeof(Complex<float>)) {
    conjugate_all(reinterpret_cast<Complex<float>*>(out), permutation.count(), workers);
  } else {
    conjugate_all(reinterpret_cast<Complex<double>*>(out), permutation.count(), workers);
  }
}

Array permuted(const Array& array, const std::vector<size_t>& axes, const Workspace& host) {
  Spec spec = array.spec;
  for (size_t axis = 0; axis < axes.size(); ++axis) spec.shape[axis] = array.shape()[axes[axis]];
  Array result = host.allocate(spec);
  permute(plan_permutation(array.spec, axes), array.data(), result.data(), host.workers);
  return result;
}

}  // namespace gpukit
