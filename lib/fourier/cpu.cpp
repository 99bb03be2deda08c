// Transforms along one axis at a time. A line that fits the cache is transformed whole; a longer one is folded
// into a matrix, so that even a single line fills all lanes and threads; an awkward length becomes a convolution.
#include <algorithm>

#include "lib/fourier/line_transform.hpp"
#include "lib/fourier/transform.hpp"
#include "lib/system/lanes.hpp"

namespace gpukit {
namespace {

constexpr Index kLongestLine = 16384;

// An array seen as outer x length x inner, to be transformed along its middle.
template <class T>
struct Axis {
  const Complex<T>* in;
  Complex<T>* out;
  Index outer;
  Index inner;
  bool inverse;
  T scale = 1;

  [[nodiscard]] Index lines() const { return outer * inner; }
  [[nodiscard]] Index start(Index line, Index length) const { return line / inner * length * inner + line % inner; }

  // The lines from `first` on, where they have this length.
  [[nodiscard]] LineGroup<T> group(Index first, Index length) const {
    return {first, lines(), inner, [&](Index line) { return start(line, length); }};
  }
};

template <class T>
using AxisTransform = std::function<void(const Axis<T>&, const Workspace&)>;

template <class T>
using LanesOf = typename Stockham<T>::Lanes;

// Conjugating before and after a forward transform gives the inverse.
template <class T>
Complex<T> oriented(Complex<T> z, bool inverse) {
  return inverse ? conjugate(z) : z;
}

template <class T>
void orient_lanes(LanesOf<T>* values, Index count, bool inverse, T scale) {
  if (!inverse && scale == 1) return;
  const T other = inverse ? -scale : scale;
  for (Index j = 0; j < count; ++j) values[j] = {values[j].re * scale, values[j].im * other};
}

template <class T>
void load_lines(const Complex<T>* in, const LineGroup<T>& lines, Index count, bool inverse, LanesOf<T>* x) {
  vectorised([&] {
    load_lanes<2>(&in->re, lines, count, &x->re);
    orient_lanes(x, count, inverse, T{1});
  });
}

template <class T>
void store_lines(LanesOf<T>* y, const LineGroup<T>& lines, Index count, bool inverse, T scale, Complex<T>* out) {
  vectorised([&] {
    orient_lanes(y, count, inverse, scale);
    store_lanes<2>(&y->re, lines, count, &out->re);
  });
}

// Calls body(first, x, y) for each vector's worth of `count` lines, with two buffers of `room` elements.
template <class T>
void for_line_groups(Index count, Index room, const Workspace& workspace,
                     const std::function<void(Index, LanesOf<T>*, LanesOf<T>*)>& body) {
  constexpr int kLanes = Simd<T>::kLanes;
  workspace.workers.for_ranges(divide_up(count, kLanes), grain_for(room * kLanes / 4), [&](Index begin, Index end) {
    const auto buffers = workspace.scratch<LanesOf<T>>(2 * room);
    for (Index group = begin; group < end; ++group) body(group * kLanes, buffers.get(), buffers.get() + room);
  });
}

template <class T>
AxisTransform<T> plan_short(Index length) {
  return [fft = LineTransform<T>(length), length](const Axis<T>& a, const Workspace& workspace) {
    for_line_groups<T>(a.lines(), fft.room(), workspace, [&](Index first, auto* x, auto* y) {
      const LineGroup<T> lines = a.group(first, length);
      load_lines(a.in, lines, length, a.inverse, x);
      store_lines(fft.transform(x, y), lines, length, a.inverse, a.scale, a.out);
    });
  };
}

// The real side of `a` has lines of `length` values, and the complex side of length / 2 + 1.
template <class T>
AxisTransform<T> plan_real(Index length) {
  return [fft = RealLineTransform<T>(length), length](const Axis<T>& a, const Workspace& workspace) {
    const Index halved = length / 2 + 1;
    for_line_groups<T>(a.lines(), fft.room(), workspace, [&](Index first, auto* x, auto* y) {
      if (a.inverse) {
        load_lines(a.in, a.group(first, halved), halved, false, x);
        auto* const values = fft.backward(x, y);
        vectorised([&] {
          for (Index j = 0; j < length; ++j) values[j] *= a.scale;
          store_lanes<1>(values, a.group(first, length), length, reinterpret_cast<T*>(a.out));
        });
      } else {
        vectorised([&] { load_lanes<1>(reinterpret_cast<const T*>(a.in), a.group(first, length), length, &x->re); });
        store_lines(fft.forward(x, y), a.group(first, halved), halved, false, a.scale, a.out);
      }
    });
  };
}

// The four-step method, for length = rows * columns: transform the columns, twist, and transform the rows.
template <class T>
AxisTransform<T> plan_long(Index length) {
  Index rows = 1;
  Index columns = 1;
  std::vector<int> radices = radices_of(length);
  std::ranges::sort(radices, std::greater());
  for (const int radix : radices) (rows < columns ? rows : columns) *= radix;
  // Each twist is the product of one root from a coarse table and one from a fine one.
  constexpr Index kFine = 4096;
  std::vector<Complex<double>> coarse;
  std::vector<Complex<double>> fine;
  for (Index k = 0; k < length; k += kFine) coarse.push_back(unit_root(k, length));
  for (Index k = 0; k < kFine; ++k) fine.push_back(unit_root(k, length));

  return [=, down = Stockham<T>(rows), across = Stockham<T>(columns)](const Axis<T>& a, const Workspace& workspace) {
    const auto folded = workspace.scratch<Complex<T>>(a.lines() * length);
    for_line_groups<T>(a.lines() * columns, rows, workspace, [&](Index first, auto* x, auto* y) {
      const LineGroup<T> from(first, a.lines() * columns, columns * a.inner,
                              [&](Index i) { return a.start(i / columns, length) + i % columns * a.inner; });
      load_lines(a.in, from, rows, a.inverse, x);
      const auto* const spectra = down.transform(x, y);
      for (int lane = 0; lane < from.used; ++lane) {
        const Index column = (first + lane) % columns;
        Complex<T>* const out = folded.get() + (first + lane) * rows;
        for (Index k = 0; k < rows; ++k) {
          const auto power = static_cast<size_t>(column * k);
          out[k] = Complex<T>{spectra[k].re[lane], spectra[k].im[lane]} *
                   convert<Complex<T>>(coarse[power / kFine] * fine[power % kFine]);
        }
      }
    });
    for_line_groups<T>(a.lines() * rows, columns, workspace, [&](Index first, auto* x, auto* y) {
      const LineGroup<T> from(first, a.lines() * rows, rows, [&](Index i) { return i / rows * length + i % rows; });
      const LineGroup<T> to(first, a.lines() * rows, rows * a.inner,
                            [&](Index i) { return a.start(i / rows, length) + i % rows * a.inner; });
      load_lines(folded.get(), from, columns, false, x);
      store_lines(across.transform(x, y), to, columns, a.inverse, a.scale, a.out);
    });
  };
}

// Bluestein's method for long lines, which are threaded within each of its five steps.
template <class T>
AxisTransform<T> plan_long_awkward(Index length, const Workspace& host) {
  const Index padded = working_length(length);
  const AxisTransform<T> smooth = plan_long<T>(padded);
  const auto chirp = host.scratch<Complex<T>>(length);
  const auto filter = host.scratch<Complex<T>>(padded);
  host.zero(filter.get(), padded * Index{sizeof(Complex<T>)});
  host.workers.for_ranges(length, kGrain, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      const Complex<double> root = chirp_at(j, length);
      chirp.get()[j] = convert<Complex<T>>(root);
      filter.get()[j] = filter.get()[(padded - j) % padded] =
          convert<Complex<T>>(conjugate(root) * (1 / static_cast<double>(padded)));
    }
  });
  smooth({filter.get(), filter.get(), 1, 1, false}, host);

  return [=](const Axis<T>& a, const Workspace& workspace) {
    workspace.workers.for_ranges(a.lines(), 1, [&](Index line, Index /*end*/) {
      const auto work = workspace.scratch<Complex<T>>(padded);
      const Index start = a.start(line, length);
      const auto for_first = [&](Index count, const auto& function) {
        workspace.workers.for_ranges(count, kGrain, [&](Index begin, Index end) {
          for (Index j = begin; j < end; ++j) function(work.get()[j], j);
        });
      };
      for_first(padded, [&](Complex<T>& z, Index j) {
        z = j < length ? oriented(a.in[start + j * a.inner], a.inverse) * chirp.get()[j] : Complex<T>{};
      });
      smooth({work.get(), work.get(), 1, 1, false}, workspace);
      for_first(padded, [&](Complex<T>& z, Index j) { z = z * filter.get()[j]; });
      smooth({work.get(), work.get(), 1, 1, true}, workspace);
      for_first(length, [&](Complex<T>& z, Index j) {
        a.out[start + j * a.inner] = oriented(z * chirp.get()[j], a.inverse) * a.scale;
      });
    });
  };
}

template <class T>
AxisTransform<T> plan_complex(Index length, const Workspace& host) {
  if (working_length(length) <= kLongestLine) return plan_short<T>(length);
  return working_length(length) == length ? plan_long<T>(length) : plan_long_awkward<T>(length, host);
}

// The axes are taken from the last to the first. A real one comes first on the way forward, and last on the way back.
template <class T>
Transform plan(const TransformShape& layout, double scale, std::optional<size_t> real_axis, const Workspace& host) {
  struct Pass {
    AxisTransform<T> transform;
    Index outer;
    Index inner;
  };
  Shape spectrum = layout.shape;
  if (real_axis) spectrum[*real_axis] = spectrum[*real_axis] / 2 + 1;
  const auto pass_along = [shape = std::span<const Index>(spectrum)](size_t axis, AxisTransform<T> transform) {
    return Pass{std::move(transform), element_count(shape.first(axis)), element_count(shape.subspan(axis + 1))};
  };
  std::vector<Pass> passes;
  for (const size_t axis : layout.axes) {
    if (axis != real_axis) passes.insert(passes.begin(), pass_along(axis, plan_complex<T>(spectrum[axis], host)));
  }
  if (real_axis) {
    passes.insert(layout.inverse ? passes.end() : passes.begin(),
                  pass_along(*real_axis, plan_real<T>(layout.shape[*real_axis])));
  }
  // A real result has no room for the spectrum on its way.
  const auto between =
      real_axis && layout.inverse && passes.size() > 1 ? host.scratch<Complex<T>>(element_count(spectrum)) : nullptr;
  return [=, inverse = layout.inverse](const void* in, void* out, const Workspace& workspace) {
    const auto* from = static_cast<const Complex<T>*>(in);
    for (const Pass& pass : passes) {
      const bool last = &pass == &passes.back();
      Complex<T>* const to = between && !last ? between.get() : static_cast<Complex<T>*>(out);
      pass.transform({from, to, pass.outer, pass.inner, inverse, static_cast<T>(last ? scale : 1)}, workspace);
      from = to;
    }
  };
}

}  // namespace

Transform plan_cpu_transform(const TransformShape& layout, const Workspace& workspace, double scale) {
  return (layout.double_precision ? plan<double> : plan<float>)(layout, scale, std::nullopt, workspace);
}

Transform plan_cpu_real_transform(const TransformShape& layout, size_t halved_axis, const Workspace& workspace,
                                  double scale) {
  const Index length = layout.shape[halved_axis];
  if (working_length(length % 2 == 0 ? length / 2 : length) > kLongestLine) return {};
  return (layout.double_precision ? plan<double> : plan<float>)(layout, scale, halved_axis, workspace);
}

}  // namespace gpukit
