#include "lib/ops/convolve/segments.hpp"

#include "kernels/convolve/segments.hpp"
#include "lib/core/config.hpp"
#include "lib/fourier/rows/rows.hpp"
#include "lib/ops/convolve/dynamic_range.hpp"

namespace gpukit {
namespace {

// The tables of a SegmentPrecision.
template <class T>
struct SegmentTables {
  std::shared_ptr<Complex<T>> twiddles;
  std::shared_ptr<Complex<T>> spectrum;

  SegmentTables(const std::vector<Complex<double>>& of_weights, const Workspace& workspace)
      : twiddles(twiddle_table<T>(kSegment, workspace)) {
    std::vector<Complex<T>> scaled;
    for (const Complex<double> value : of_weights)
      scaled.push_back({static_cast<T>(value.re / kSegment), static_cast<T>(-value.im / kSegment)});
    spectrum = workspace.constants(scaled);
  }

  [[nodiscard]] SegmentPrecision<T> precision(double most_bits, bool only_pending) const {
    return {twiddles.get(), spectrum.get(), static_cast<int>(most_bits), only_pending};
  }
};

template <class Sample>
Filtering plan_segments_as(const Stencil& stencil, const std::vector<double>& weights, const Workspace& workspace) {
  std::vector<Complex<double>> spectrum(kSegment);
  for (size_t i = 0; i < weights.size(); ++i) spectrum[i].re = weights[i];
  plan_cpu_transform({{kSegment}, {0}, true, false}, workspace.on_host())(spectrum.data(), spectrum.data(),
                                                                          workspace.on_host());
  return [stencil, single = SegmentTables<float>(spectrum, workspace),
          twofold = SegmentTables<double>(spectrum, workspace), averaging = averaging_bits(weights),
          plain = place_weights<Sample>(weights, workspace),
          pending = workspace.scratch<std::uint8_t>(SegmentPairs<Sample>{stencil}.count())](
             const void* in, const Target& target, const Workspace& place) {
    const SegmentPairs<Sample> pairs{stencil, static_cast<const Sample*>(in), static_cast<Sample*>(target.data),
                                     pending.get()};
    const StreamHandle stream = place.stream->handle();
    if constexpr (kWithCuda && std::is_same_v<Sample, float>) {
      launch_segment_transforms(pairs, single.precision(kSingleBits + averaging, false), stream);
      launch_segment_transforms(pairs, twofold.precision(kDoubleBitsForSingle + averaging, true), stream);
    } else if constexpr (kWithCuda) {
      if (!launch_segment_transforms(pairs, twofold.precision(kDoubleBits + averaging, false), stream))
        throw Declined(
            "this card has too little shared memory for segments in double precision. Use another --variant.");
    }
    if constexpr (kWithCuda) launch_pending_sums(pairs, plain.get(), stream);
  };
}

}  // namespace

std::string segments_refusal(const Stencil& s, DType result) {
  const bool fits = s.planes == 1 && s.rows == 1 && s.depth == 1 && s.out_height == s.height && s.top == 0 &&
                    s.channels <= 16 && s.columns >= kFewestSegmentTaps && s.columns <= kMostSegmentTaps;
  if (fits && is_floating(s.sample) && result == s.sample) return {};
  return "it takes floating values of up to 16 channels, and a kernel of 32 to 3073 weights along one axis";
}

Cost segments_cost(const Stencil& s) {
  constexpr double kFlopsAPair = 1.0e6;  // as many as would take its time
  const Index pairs = SegmentPairs<float>{s}.count();
  return {.bytes = static_cast<double>(s.height * (s.pitch() + s.out_pitch()) * size_of(s.sample)),
          .flops = kFlopsAPair * static_cast<double>(pairs),
          .launches = 3,
          .scratch = pairs + 56 * Index{kSegment}};
}

Filtering plan_segments(const Stencil& stencil, const std::vector<double>& weights, const Workspace& workspace) {
  return (is_double(stencil.sample) ? plan_segments_as<double> : plan_segments_as<float>)(stencil, weights, workspace);
}

}  // namespace gpukit
