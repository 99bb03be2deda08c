#include <cstring>

#include "lib/core/sliding_rows.hpp"
#include "lib/ops/convolve/convolve.hpp"

namespace gpukit {
namespace {

template <class T>
struct Tap {
  Index row;
  Index offset;
  T weight;
};

// Zero weights are left out, as SciPy leaves them out, so that they do not spread a NaN.
template <class T>
std::vector<Tap<T>> taps_of(const std::vector<double>& weights, Index columns, Index channels) {
  std::vector<Tap<T>> taps;
  for (Index i = 0; i < std::ssize(weights); ++i) {
    if (const auto weight = static_cast<T>(weights[i]); weight != 0)
      taps.push_back({i / columns, i % columns * channels, weight});
  }
  return taps;
}

// Sums kVectors vectors of neighbouring outputs at a time, in registers, from `first` on. Returns where it stopped.
template <int kVectors, class T>
Index sum_blocks(const std::vector<Tap<T>>& taps, const T* const* rows, Index first, Index count, T* out) {
  using Vector = typename Simd<T>::Vector;
  constexpr Index kLanes = Simd<T>::kLanes;
  for (; first + kVectors * kLanes <= count; first += kVectors * kLanes) {
    Vector sums[kVectors] = {};
    for (const Tap<T>& tap : taps) {
      const T* const source = rows[tap.row] + tap.offset + first;
      for (int v = 0; v < kVectors; ++v) {
        Vector values;
        std::memcpy(&values, source + v * kLanes, sizeof values);
        sums[v] += values * tap.weight;
      }
    }
    for (int v = 0; v < kVectors; ++v) std::memcpy(out + first + v * kLanes, &sums[v], sizeof(Vector));
  }
  return first;
}

template <class T>
void sum_taps(const std::vector<Tap<T>>& taps, const T* const* rows, Index count, T* out) {
  vectorised([&] {
    for (Index x = sum_blocks<1>(taps, rows, sum_blocks<8>(taps, rows, 0, count, out), count, out); x < count; ++x) {
      T sum = 0;
      for (const Tap<T>& tap : taps) sum += rows[tap.row][tap.offset + x] * tap.weight;
      out[x] = sum;
    }
  });
}

}  // namespace

Step prepare_cpu_convolution(const Stencil& stencil, const Filter& filter, bool separable) {
  return visit_sample(stencil.sample, [&]<class Sample>(Sample) -> Step {
    using T = Filtered<Sample>;
    const Factors* const factors = separable && filter.factors ? &*filter.factors : nullptr;
    const auto down = factors ? taps_of<T>(factors->column, 1, 0) : std::vector<Tap<T>>();
    const auto taps = taps_of<T>(factors ? factors->row : filter.weights, stencil.columns, stencil.channels);
    return [=](const Run& run) {
      slide_rows<T>(stencil, run.workspace.workers, LoadSample<Sample>{run.input().data<Sample>()},
                    [&](const RowWindow<T>& window) {
                      if (separable) sum_taps(down, window.rows, window.span, window.spare);
                      sum_taps<T>(taps, separable ? &window.spare : window.rows, window.count,
                                  run.output.data<T>() + window.first);
                    });
    };
  });
}

}  // namespace gpukit
