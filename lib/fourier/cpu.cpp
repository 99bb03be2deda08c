// Transforms along one axis at a time. A line that fits the cache goes straight to Stockham; a longer one is folded
// into a matrix, so that even a single line fills all lanes and threads; an awkward length becomes a convolution.
#include <algorithm>

#include "lib/fourier/smooth_length.hpp"
#include "lib/fourier/stockham.hpp"
#include "lib/fourier/transform.hpp"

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

  [[nodiscard]] Index lines() const { return outer * inner; }
  [[nodiscard]] Index start(Index line, Index length) const { return line / inner * length * inner + line % inner; }
};

template <class T>
using AxisTransform = std::function<void(const Axis<T>&, const Workspace&)>;

// Swapping the parts before and after a forward transform gives the inverse.
template <class T>
Complex<T> oriented(Complex<T> z, bool inverse) {
  return inverse ? Complex<T>{z.im, z.re} : z;
}

struct Line {
  Index from;
  Index to;
  Index twist = 0;
};

// `line_at(i)` locates line i, and `twisted(value, line, k)` gives its output k.
template <class T, class LineAt, class Twisted>
void transform_lines(const Stockham<T>& fft, Index count, const Complex<T>* in, Index in_step, bool swap_in,
                     Complex<T>* out, Index out_step, const LineAt& line_at, const Twisted& twisted,
                     const Workspace& workspace) {
  constexpr int kLanes = Simd<T>::kLanes;
  const Index length = fft.length();
  workspace.workers.for_ranges(divide_up(count, kLanes), grain_for(length * kLanes), [&](Index begin, Index end) {
    const auto buffers = workspace.scratch<typename Stockham<T>::Lanes>(2 * length);
    auto* const x = buffers.get();
    for (Index group = begin; group < end; ++group) {
      const auto used = static_cast<int>(std::min<Index>(kLanes, count - group * kLanes));
      Line lines[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) lines[lane] = line_at(group * kLanes + std::min(lane, used - 1));
      for (Index j = 0; j < length; ++j) {
        for (int lane = 0; lane < kLanes; ++lane) {
          const Complex<T> value = oriented(in[lines[lane].from + j * in_step], swap_in);
          x[j].re[lane] = value.re;
          x[j].im[lane] = value.im;
        }
      }
      const auto* const y = fft.transform(x, x + length);
      for (Index k = 0; k < length; ++k) {
        for (int lane = 0; lane < used; ++lane) {
          out[lines[lane].to + k * out_step] = twisted(Complex<T>{y[k].re[lane], y[k].im[lane]}, lines[lane], k);
        }
      }
    }
  });
}

template <class T>
AxisTransform<T> plan_short(Index length) {
  return [fft = Stockham<T>(length), length](const Axis<T>& a, const Workspace& workspace) {
    transform_lines(
        fft, a.lines(), a.in, a.inner, a.inverse, a.out, a.inner,
        [&](Index line) { return Line{a.start(line, length), a.start(line, length)}; },
        [inverse = a.inverse](Complex<T> value, const Line&, Index) { return oriented(value, inverse); }, workspace);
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
    transform_lines(
        down, a.lines() * columns, a.in, columns * a.inner, a.inverse, folded.get(), 1,
        [&](Index i) { return Line{a.start(i / columns, length) + i % columns * a.inner, i * rows, i % columns}; },
        [&](Complex<T> value, const Line& line, Index k) {
          const auto power = static_cast<size_t>(line.twist * k);
          return value * convert<Complex<T>>(coarse[power / kFine] * fine[power % kFine]);
        },
        workspace);
    transform_lines(
        across, a.lines() * rows, folded.get(), rows, false, a.out, rows * a.inner,
        [&](Index i) { return Line{i / rows * length + i % rows, a.start(i / rows, length) + i % rows * a.inner}; },
        [inverse = a.inverse](Complex<T> value, const Line&, Index) { return oriented(value, inverse); }, workspace);
  };
}

template <class T>
AxisTransform<T> plan_smooth(Index length) {
  return length <= kLongestLine ? plan_short<T>(length) : plan_long<T>(length);
}

// Bluestein's method: since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, of any length.
template <class T>
AxisTransform<T> plan_awkward(Index length, const Workspace& host) {
  const Index padded = smooth_length(2 * length - 1);
  const AxisTransform<T> smooth = plan_smooth<T>(padded);
  const auto chirp = host.scratch<Complex<T>>(length);
  const auto filter = host.scratch<Complex<T>>(padded);
  host.zero(filter.get(), padded * Index{sizeof(Complex<T>)});
  host.workers.for_ranges(length, kGrain, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      const Complex<double> root = unit_root(static_cast<Index>(__int128{j} * j % (__int128{2} * length)), 2 * length);
      chirp.get()[j] = convert<Complex<T>>(root);
      filter.get()[j] = filter.get()[(padded - j) % padded] =
          convert<Complex<T>>(conjugate(root) * (1 / static_cast<double>(padded)));
    }
  });
  smooth({filter.get(), filter.get(), 1, 1, false}, host);

  return [=](const Axis<T>& a, const Workspace& workspace) {
    // Short lines go through all five steps in groups that stay in the cache; long ones are threaded within each step.
    const Index group = padded <= kLongestLine ? std::max<Index>(Simd<T>::kLanes, grain_for(padded)) : 1;
    workspace.workers.for_ranges(a.lines(), group, [&](Index first, Index last) {
      const auto work = workspace.scratch<Complex<T>>(group * padded);
      const auto for_lines = [&](Index count, const auto& function) {
        for (Index line = first; line < last; ++line) {
          Complex<T>* const row = work.get() + (line - first) * padded;
          const Index start = a.start(line, length);
          workspace.workers.for_ranges(count, kGrain, [&](Index begin, Index end) {
            for (Index j = begin; j < end; ++j) function(row[j], j, start + j * a.inner);
          });
        }
      };
      for_lines(padded, [&](Complex<T>& z, Index j, Index at) {
        z = j < length ? oriented(a.in[at], a.inverse) * chirp.get()[j] : Complex<T>{};
      });
      smooth({work.get(), work.get(), last - first, 1, false}, workspace);
      for_lines(padded, [&](Complex<T>& z, Index j, Index) { z = z * filter.get()[j]; });
      smooth({work.get(), work.get(), last - first, 1, true}, workspace);
      for_lines(length, [&](Complex<T>& z, Index j, Index at) { a.out[at] = oriented(z * chirp.get()[j], a.inverse); });
    });
  };
}

template <class T>
Transform plan(const TransformShape& layout, const Workspace& host) {
  std::vector<AxisTransform<T>> plans;
  for (const size_t axis : layout.axes) {
    const Index length = layout.shape[axis];
    plans.push_back(length > 1 && radices_of(length).empty() ? plan_awkward<T>(length, host) : plan_smooth<T>(length));
  }
  return [layout, plans](const void* in, void* out, const Workspace& workspace) {
    const std::span<const Index> shape(layout.shape);
    for (size_t i = plans.size(); i-- > 0; in = out) {
      const size_t axis = layout.axes[i];
      plans[i]({static_cast<const Complex<T>*>(in), static_cast<Complex<T>*>(out), element_count(shape.first(axis)),
                element_count(shape.subspan(axis + 1)), layout.inverse},
               workspace);
    }
  };
}

}  // namespace

Transform plan_cpu_transform(const TransformShape& layout, const Workspace& workspace) {
  return layout.double_precision ? plan<double>(layout, workspace) : plan<float>(layout, workspace);
}

}  // namespace gpukit
