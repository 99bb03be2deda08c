#include "kernels/mandelbrot/pixels.hpp"
#include "lib/ops/mandelbrot/scene.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

// Several vectors of points at once, since each step has to wait for the one before it.
template <Arithmetic kArithmetic>
constexpr int kLanes = kArithmetic <= Arithmetic::kDouble ? 16 : 1;

}  // namespace

std::vector<Escape> probe_on_cpu(const View& view, Index side, const Workers& workers) {
  std::vector<Escape> escapes(side * side);
  const auto along = [&](Index i, Index extent) {
    return ((static_cast<double>(i) + 0.4) / static_cast<double>(side) - 0.5) * static_cast<double>(extent);
  };
  with_arithmetic(view.arithmetic, [&]<Arithmetic kArithmetic>() {
    workers.for_ranges(side * side, 4, [&](Index begin, Index end) {
      vectorised([&] {
        for (Index i = begin; i < end; ++i) {
          Escape escape[1];
          find_escapes<kArithmetic, false, 1>(view, {Plain{along(i % side, view.width), along(i / side, view.height)}},
                                              {true}, escape, [&] { workers.check_cancelled(); });
          escapes[i] = escape[0];
        }
      });
    });
  });
  return escapes;
}

void render_on_cpu(const View& view, const Band& band, const Workers& workers) {
  const auto render = [&]<Arithmetic kArithmetic, bool kColoured>() {
    const Index across = divide_up(view.width, kLanes<kArithmetic>);
    workers.for_ranges(band.rows * across, 32, [&](Index begin, Index end) {
      vectorised([&] {
        for (Index run = begin; run < end; ++run)
          render_pixels<kArithmetic, kColoured, kLanes<kArithmetic>>(
              view, band, run / across, run % across * kLanes<kArithmetic>, [&] { workers.check_cancelled(); });
      });
    });
  };
  with_arithmetic(view.arithmetic, [&]<Arithmetic kArithmetic>() {
    if (view.coloured) return render.template operator()<kArithmetic, true>();
    render.template operator()<kArithmetic, false>();
  });
}

}  // namespace gpukit
