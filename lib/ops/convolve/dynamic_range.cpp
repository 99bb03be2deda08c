// A transform spreads the rounding error of a tile's loudest values over the whole tile, so one spike would spoil
// quiet results far from it. The input's range is therefore measured first. Where that is too wide for its own
// precision, the transforms run in double precision; and where it is too wide for that, the sums are made directly.
#include "lib/ops/convolve/dynamic_range.hpp"

#include <algorithm>
#include <utility>

#include "kernels/convolve/loudness.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/device/for_each.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

struct DynamicRange {
  int bits;         // between the loudest and the quietest stretch that is not silent; a constant border counts as one
  bool leaves_out;  // some finite values, as too large for a transform in the samples' own precision
};

DynamicRange range_of_samples(const Correlation& c, const void* in, const Workspace& workspace) {
  constexpr Index kLongestStretch = 32;
  constexpr Index kLongEnough = 8;
  // The first axis with a long kernel: along it, neighbouring threads read neighbouring values.
  const auto axis = static_cast<size_t>(
      std::ranges::max_element(c.taps, {}, [](Index taps) { return smaller(taps, kLongEnough); }) - c.taps.begin());
  const Index length = c.shape[axis];
  const Index stretch = std::min({c.taps[axis], length, kLongestStretch});
  const Index inner = element_count(std::span(c.shape).subspan(axis + 1));
  const auto flags = workspace.scratch<int>(kLeftOutFlag + 1);
  workspace.zero(flags.get(), (kLeftOutFlag + 1) * Index{sizeof(int)});
  visit_sample(c.sample, [&]<class Sample>(Sample) {
    for_each(workspace, element_count(c.shape) / length * divide_up(length, stretch),
             MarkLoudness<Sample>{static_cast<const Sample*>(in), length, inner, stretch, flags.get()},
             grain_for(stretch));
  });
  std::vector<int> seen = workspace.fetch(flags.get(), kLeftOutFlag + 1);
  const bool leaves_out = std::exchange(seen[kLeftOutFlag], 0) != 0;
  if (c.border == Border::kConstant && std::isnormal(c.fill)) seen[std::ilogb(c.fill) - kLowestExponent] = 1;
  const auto quietest = std::ranges::find(seen, 1);
  return {static_cast<int>(std::find(seen.rbegin(), seen.rend(), 1).base() - quietest), leaves_out};
}

void cast_in_place_of(const Workspace& workspace, const Cast& cast, unsigned long long* clipped) {
  if (workspace.card != nullptr) return workspace.stream->cast(cast, clipped);
  *clipped += cast_values(cast, workspace.workers);
}

void correlate_in_double(Correlation c, const Filter& filter, const void* in, const Target& target,
                         const Workspace& workspace) {
  const DType given = std::exchange(c.sample, DType::kFloat64);
  const auto samples = workspace.scratch<double>(element_count(c.shape));
  const auto sums = workspace.scratch<double>(element_count(c.out_shape));
  const auto uncounted = workspace.scratch<unsigned long long>(1);
  workspace.zero(uncounted.get(), sizeof *uncounted);
  const Filtering filtering = plan_correlation(c, filter, Summing::kSpectral, workspace);
  cast_in_place_of(workspace, {in, given, samples.get(), c.sample, element_count(c.shape)}, uncounted.get());
  filtering(samples.get(), {sums.get(), c.sample}, workspace);
  cast_in_place_of(workspace, {sums.get(), c.sample, target.data, target.type, element_count(c.out_shape)},
                   target.rounds() ? target.clipped : uncounted.get());
  workspace.wait();
}

}  // namespace

double averaging_bits(const std::vector<double>& weights) {
  const double largest = std::abs(std::ranges::max(weights, {}, magnitude<double>));
  double magnitudes = 0;
  double squares = 0;
  for (const double weight : weights) {
    magnitudes += std::abs(weight) / largest;
    squares += std::pow(weight / largest, 2);
  }
  return largest > 0 ? std::log2(magnitudes / std::sqrt(squares)) : 0;
}

Filtering plan_guarded_spectral(const Correlation& c, const Filter& filter, const Workspace& workspace) {
  Filtering usual = plan_correlation(c, filter, Summing::kSpectral, workspace);
  if (c.sample == DType::kUint8) return usual;
  return [c, &filter, usual, averaging = averaging_bits(filter.weights)](const void* in, const Target& target,
                                                                         const Workspace& place) {
    const bool single = c.sample != DType::kFloat64;
    const auto [bits, leaves_out] = range_of_samples(c, in, place);
    const double range = bits - averaging;
    if (range <= (single ? kSingleBits : kDoubleBits)) return usual(in, target, place);
    const bool in_double = single && range <= kDoubleBitsForSingle && !leaves_out;  // doubles would take those in
    if (place.log != nullptr) {
      place.log->detail(fmt::format("the values' range is wide, so {}.", in_double
                                                                             ? "the transforms ran in double precision"
                                                                             : "the sums were made directly"));
    }
    if (in_double) return correlate_in_double(c, filter, in, target, place);
    const Filtering directly =
        plan_correlation(c, filter, filter.factors ? Summing::kSeparable : Summing::kDirect, place);
    directly(in, target, place);
    place.wait();
  };
}

}  // namespace gpukit
