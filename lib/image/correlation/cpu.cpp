#include <cstring>

#include "lib/image/correlation/correlation.hpp"
#include "lib/image/sliding_rows.hpp"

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

Filtering plan_cpu_sums(const Stencil& stencil, const std::vector<double>& weights, const std::vector<double>& column) {
  return visit_sample(stencil.sample, [&]<class Sample>(Sample) -> Filtering {
    using T = Filtered<Sample>;
    return [stencil, separable = !column.empty(), down = taps_of<T>(column, 1, 0),
            taps = taps_of<T>(weights, stencil.columns, stencil.channels)](const void* in, const Target& target,
                                                                           const Workspace& host) {
      slide_rows<T>(stencil, host.workers, LoadSample<Sample>{static_cast<const Sample*>(in)},
                    [&](const RowWindow<T>& window) {
                      T* const out = place_for(target, window.first, window.result);
                      if (separable) sum_taps(down, window.rows, window.span, window.spare);
                      sum_taps<T>(taps, separable ? &window.spare : window.rows, window.count, out);
                      round_into(target, window.first, out, window.count);
                    });
    };
  });
}

}  // namespace gpukit
