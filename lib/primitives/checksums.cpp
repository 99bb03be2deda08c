#include "lib/primitives/checksums.hpp"

#include <array>

#include "kernels/cast/convert.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

constexpr Index kBlock = 1024;  // values at a time, so that they and their sums stay in the cache
constexpr Index kLanes = 16;    // independent partial sums, which the compiler turns into vectors

// Real parts, imaginary parts and squares, each in an array of its own.
struct Split {
  explicit Split(Index count) : re(count), im(count), squares(count) {}
  std::vector<double> re;
  std::vector<double> im;
  std::vector<double> squares;
};

// Adds one term to sum `i`. The template's flags spare real numbers the work of complex ones.
template <bool kComplexValues, bool kComplexWeights>
struct Adder {
  double* __restrict re;
  double* __restrict im;
  double* __restrict squares;

  void add(Index i, const double* value, double unit, double weight_re, double weight_im, double square) const {
    const double x = square == 0 ? 0 : value[0] * unit;
    const double y = !kComplexValues || square == 0 ? 0 : value[1] * unit;
    re[i] += kComplexValues && kComplexWeights ? x * weight_re - y * weight_im : x * weight_re;
    if constexpr (kComplexWeights) im[i] += x * weight_im;
    if constexpr (kComplexValues) im[i] += y * weight_re;
    squares[i] += (kComplexValues ? x * x + y * y : x * x) * square;
  }
};

// One task's share: positions `begin` to `end` of the middle axis, and `width` inner positions from `left` on.
struct PartialSums {
  Index outer;
  Index begin;
  Index end;
  Index left;
  Index width;
};

// Leaves the share's sums in the first `width` places of `sums`. `buffer` holds a block of complex values.
template <bool kComplexValues, bool kComplexWeights>
void sum_share(const Slices& s, const PartialSums& share, const Split& weights, double* buffer, Split& sums) {
  constexpr Index kParts = kComplexValues ? 2 : 1;
  const Adder<kComplexValues, kComplexWeights> adder{sums.re.data(), sums.im.data(), sums.squares.data()};
  const double unit = s.unit;
  const Index places = s.inner == 1 ? kLanes : share.width;
  for (std::vector<double>* part : {&sums.re, &sums.im, &sums.squares}) std::fill_n(part->begin(), places, 0.0);
  for (Index k = share.begin; k < share.end; k += s.inner == 1 ? kBlock : 1) {
    const Index count = s.inner == 1 ? std::min(kBlock, share.end - k) : share.width;
    widen(s.start, s.dtype, (share.outer * s.length + k) * s.inner + share.left, count, buffer);
    vectorised([=, re = &weights.re[k], im = &weights.im[k], squares = &weights.squares[k], along = s.inner == 1] {
      if (!along) {
        const std::array weight{*re, *im, *squares};
        for (Index i = 0; i < count; ++i) adder.add(i, buffer + kParts * i, unit, weight[0], weight[1], weight[2]);
        return;
      }
      std::array<std::array<double, kLanes>, 3> lanes{};
      const decltype(adder) local{lanes[0].data(), lanes[1].data(), lanes[2].data()};
      Index i = 0;
      for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
        for (Index lane = 0; lane < kLanes; ++lane)
          local.add(lane, buffer + kParts * (i + lane), unit, re[i + lane], im[i + lane], squares[i + lane]);
      }
      for (; i < count; ++i) adder.add(0, buffer + kParts * i, unit, re[i], im[i], squares[i]);
      for (Index lane = 0; lane < kLanes; ++lane) {
        adder.re[0] += lanes[0][lane];
        adder.im[0] += lanes[1][lane];
        adder.squares[0] += lanes[2][lane];
      }
    });
  }
}

}  // namespace

void widen(const std::byte* values, DType dtype, Index first, Index count, double* out) {
  if (is_complex(dtype)) return widen(values, floating_type(false, is_double(dtype)), 2 * first, 2 * count, out);
  visit(dtype, [=]<class T>(T) {
    if constexpr (!kIsComplex<T>) {
      const auto copy = [=, in = reinterpret_cast<const T*>(values) + first] {
        double* __restrict const to = out;
        for (Index i = 0; i < count; ++i) to[i] = convert<double>(in[i]);
      };
      std::is_same_v<T, float> ? vectorised(copy) : copy();
    }
  });
}

Checksums weighted_sums(const Slices& s, const Checksums& given, const Workers& workers) {
  constexpr Index kTasks = 64;
  Split weights(s.length);
  bool complex_weights = false;
  for (Index k = 0; k < s.length; ++k) {
    weights.re[k] = given.values[k].real();
    weights.im[k] = given.values[k].imag();
    weights.squares[k] = given.values[k] == 0.0 ? given.squares[k] : std::max(given.squares[k], 1e-300);
    complex_weights |= weights.im[k] != 0;
  }
  const auto sum = is_complex(s.dtype) ? (complex_weights ? sum_share<true, true> : sum_share<true, false>)
                                       : (complex_weights ? sum_share<false, true> : sum_share<false, false>);

  // Where the other axes give too few tasks, the middle one is cut into stretches, whose sums are added at the end.
  const Index across = divide_up(s.inner, kBlock);
  const Index width = std::min(s.inner, kBlock);
  const Index stretch = std::max(divide_up(s.length, divide_up(kTasks, s.outer * across)), divide_up(kGrain, width));
  const Index stretches = std::max<Index>(divide_up(s.length, stretch), 1);
  const Index count = s.outer * s.inner;
  Checksums sums{std::vector<Exact>(stretches * count), std::vector<double>(stretches * count)};
  workers.for_ranges(
      stretches * s.outer * across, grain_for(std::min(stretch, s.length) * width), [&](Index begin, Index end) {
        std::vector<double> buffer(2 * kBlock);
        Split own(std::max(kLanes, width));
        for (Index task = begin; task < end; ++task) {
          const Index part = task / across / s.outer;
          const Index left = task % across * kBlock;
          const PartialSums share{task / across % s.outer, part * stretch, std::min(s.length, (part + 1) * stretch),
                                  left, std::min(kBlock, s.inner - left)};
          sum(s, share, weights, buffer.data(), own);
          for (Index i = 0, place = part * count + share.outer * s.inner + left; i < share.width; ++i, ++place) {
            sums.values[place] = {own.re[i], own.im[i]};
            sums.squares[place] = own.squares[i];
          }
        }
      });
  for (Index i = count; i < stretches * count; ++i) {
    sums.values[i % count] += sums.values[i];
    sums.squares[i % count] += sums.squares[i];
  }
  sums.values.resize(count);
  sums.squares.resize(count);
  return sums;
}

double unit_for(const Array& array, const Workers& workers) {
  if (!is_double(array.dtype())) return 1;
  const Statistics values = statistics_of(array, workers);
  const double largest = values.finite > 0 ? std::max(-values.lowest, values.highest) : 0;
  return largest > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(largest), -1000, 1000)) : 1;
}

}  // namespace gpukit
