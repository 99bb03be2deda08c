#include "lib/image/sliding_rows.hpp"
#include "lib/ops/sobel/sobel.hpp"

namespace gpukit {
namespace {

template <GradientPart kPart, class T>
void gradient_row(const Gradient& gradient, const RowWindow<T>& window, const Target& target) {
  T* const values = place_for(target, window.first, window.result);
  vectorised([=, count = window.count, above = window.rows[0], level = window.rows[1], below = window.rows[2],
              step = gradient.stencil.channels, side = static_cast<T>(gradient.side),
              middle = static_cast<T>(gradient.middle)] {
    T* __restrict const out = values;
    for (Index x = 0; x < count; ++x) {
      const T neighbours[3][3] = {{above[x], above[x + step], above[x + 2 * step]},
                                  {level[x], level[x + step], level[x + 2 * step]},
                                  {below[x], below[x + step], below[x + 2 * step]}};
      out[x] = gradient_part<kPart>(neighbours, side, middle);
    }
  });
  if (gradient.mask) {
    std::transform(values, values + window.count, values, [threshold = static_cast<T>(gradient.threshold)](T value) {
      return value > threshold ? T{1} : T{0};
    });
  }
  round_into(target, window.first, values, window.count);
}

}  // namespace

void gradient_on_cpu(const Gradient& gradient, const void* in, const Target& target, const Workers& workers) {
  visit_gradient(gradient, in, [&]<class Load, class Part>(Load load, Part) {
    using T = std::invoke_result_t<Load, Index>;
    slide_rows<T>(gradient.stencil, workers, load,
                  [&](const RowWindow<T>& window) { gradient_row<Part::value>(gradient, window, target); });
  });
}

}  // namespace gpukit
