#include "lib/io/pictures/tone.hpp"

#include <algorithm>
#include <array>

#include "lib/arrays/conversion.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/device/codec.hpp"

namespace gpukit::io {
namespace {

struct Mapping {
  double black;
  double white;
  DType depth;
};

double white_of(DType depth) { return depth == DType::kUint8 ? 255 : 65535; }

// Of every `step`-th value.
Mapping between_percentiles(const Array& array, const ToneRange& range, DType depth, const Workers& workers,
                            Index step = 1) {
  if (range.low == 0 && range.high == 100) {
    const Statistics s = statistics_of(array, workers);
    return s.finite > 0 ? Mapping{s.lowest, s.highest, depth} : Mapping{0, 0, depth};
  }
  std::vector<double> values;
  for (Index i = 0; i < array.spec.stored(); i += step) {
    if (is_finite(array.at(i))) values.push_back(array.at(i).re);
  }
  const auto percentile = [&](double percent) {
    if (values.empty()) return 0.0;
    const double rank = percent / 100 * static_cast<double>(values.size() - 1);
    const auto below = values.begin() + static_cast<Index>(rank);
    std::nth_element(values.begin(), below, values.end());
    return below + 1 == values.end()
               ? *below
               : std::lerp(*below, *std::min_element(below + 1, values.end()), rank - std::floor(rank));
  };
  return {percentile(range.low), percentile(range.high), depth};
}

// The mappings that do not depend on the values.
std::optional<Mapping> fixed_mapping(const Spec& spec, const Tone& tone) {
  const Metadata& meaning = spec.metadata;
  const DType depth = meaning.levels.depth.value_or(DType::kUint8);
  if (tone.range)
    return tone.range->percentiles ? std::nullopt : std::optional(Mapping{tone.range->low, tone.range->high, depth});
  if (spec.dtype == DType::kBool) return Mapping{0, 1, DType::kUint8};
  if (meaning.amplitude > 0) return Mapping{-meaning.amplitude, meaning.amplitude, depth};
  if (!meaning.levels.depth) return std::nullopt;
  const double black = meaning.centred ? -(meaning.levels.white() + 1) / 2 : 0;
  return Mapping{black, black + meaning.levels.white(), depth};
}

// The ends are halved, so that the width of the widest range is still finite. A constant array comes out black.
double gain_of(const Mapping& mapping, DType depth) {
  const double half_span = mapping.white / 2 - mapping.black / 2;
  return half_span == 0 ? 1 : white_of(depth) / 2 / half_span;
}

Mapping choose_mapping(const Array& array, const Tone& tone, const Workspace& host) {
  if (const auto fixed = fixed_mapping(array.spec, tone)) return *fixed;
  const Metadata& meaning = array.spec.metadata;
  const DType depth = meaning.levels.depth.value_or(DType::kUint8);
  if (tone.range) return between_percentiles(array, *tone.range, depth, host.workers);
  Mapping whole = between_percentiles(array, {}, depth, host.workers);
  if (!is_floating(array.dtype()) && !tone.colormap && whole.black >= 0 && whole.white <= white_of(DType::kUint16)) {
    const DType smallest = whole.white <= white_of(DType::kUint8) ? DType::kUint8 : DType::kUint16;
    return {0, white_of(smallest), smallest};
  }
  if (meaning.noise_is_black) {
    constexpr Index kSampled = 1 << 20;
    const double noise =
        between_percentiles(array, {10, 100}, depth, host.workers, array.spec.stored() / kSampled | 1).black;
    if (noise < whole.white) whole.black = noise;
  }
  if (meaning.centred) {
    whole.white = std::max({-whole.black, whole.white, 1e-300});
    whole.black = -whole.white;
  }
  host.log->note(fmt::format(
      "the values from {:.6g} to {:.6g} were stretched from black to white. To choose other ends, use --range LO,HI.",
      whole.black, whole.white));
  return whole;
}

Index map_levels(const Array& array, const Mapping& mapping, Array& levels, const Workers& workers) {
  const double gain = gain_of(mapping, levels.dtype());
  const Workers alone = workers.with_threads(1);
  if (gain == 1 && mapping.black == 0)
    return cast_values({array.data(), array.dtype(), levels.data(), levels.dtype(), array.spec.stored()}, workers);
  std::atomic<Index> clipped = 0;
  workers.for_ranges(array.spec.stored(), kGrain, [&](Index begin, Index end) {
    std::vector<double> values(static_cast<size_t>(end - begin));
    cast_values(
        {array.data() + begin * size_of(array.dtype()), array.dtype(), values.data(), DType::kFloat64, end - begin},
        alone);
    for (double& value : values) value = (value / 2 - mapping.black / 2) * (2 * gain);
    clipped += cast_values(
        {values.data(), DType::kFloat64, levels.data() + begin * size_of(levels.dtype()), levels.dtype(), end - begin},
        alone);
  });
  return clipped;
}

Array channel_count(const Array& array, Index first, Index count, const Workspace& host) {
  Spec spec = array.spec;
  spec.shape[2] = count;
  Array part = host.allocate(spec);
  const Index size = size_of(spec.dtype);
  for (Index i = 0; i < spec.shape[0] * spec.shape[1]; ++i)
    std::copy_n(array.data() + (i * array.shape()[2] + first) * size, count * size, part.data() + i * count * size);
  return part;
}

Array coloured(const Array& levels, const Colormap& stops, const Workspace& host) {
  std::array<std::array<std::uint8_t, 3>, 256> table{};
  for (size_t level = 0; level < table.size(); ++level) {
    const double position = static_cast<double>(level * (stops.size() - 1)) / 255;
    const size_t stop = std::min(static_cast<size_t>(position), stops.size() - 2);
    for (size_t c = 0; c < 3; ++c) {
      const auto part = [&](size_t i) { return static_cast<double>(stops[i] >> (16 - 8 * c) & 0xffU); };
      table.at(level).at(c) =
          convert<std::uint8_t>(std::lerp(part(stop), part(stop + 1), position - static_cast<double>(stop)));
    }
  }
  Array picture = host.allocate({DType::kUint8, {levels.shape()[0], levels.shape()[1], 3}});
  for (Index i = 0; i < levels.spec.stored(); ++i)
    std::ranges::copy(table.at(levels.data<std::uint8_t>()[i]), picture.data<std::uint8_t>() + 3 * i);
  return picture;
}

}  // namespace

ToneRange parse_tone_range(const std::string& text) {
  if (text == "auto") return {};
  std::vector<std::string_view> ends = split(text, ",");
  if (ends.size() != 2 || ends[0].ends_with('%') != ends[1].ends_with('%'))
    refuse("'{}' is not LO,HI, auto, or two percentiles such as 1%,99%", text);
  const bool percentiles = ends[0].ends_with('%');
  for (std::string_view& end : ends) end.remove_suffix(percentiles ? 1 : 0);
  const ToneRange range{parse_real(ends[0]), parse_real(ends[1]), percentiles};
  if (range.low == range.high) refuse("the two ends of '{}' must differ", text);
  if (percentiles && (std::min(range.low, range.high) < 0 || std::max(range.low, range.high) > 100))
    refuse("percentiles lie between 0% and 100%");
  return range;
}

ToneRange values_at(const Array& array, const ToneRange& percentiles, const Workers& workers) {
  const Mapping mapping = between_percentiles(array, percentiles, DType::kUint8, workers);
  return {mapping.black, mapping.white, false};
}

// viridis, magma, inferno and plasma pass through nine samples of the public-domain maps by van der Walt, Smith and
// Firing.
const Choices<Colormap>& colormap_choices() {
  static const Choices<Colormap> kChoices{
      {"viridis", {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725}},
      {"magma", {0x000004, 0x1d1147, 0x51127c, 0x832681, 0xb73779, 0xe75263, 0xfc8961, 0xfec488, 0xfcfdbf}},
      {"inferno", {0x000004, 0x210c4a, 0x57106e, 0x8a226a, 0xbc3754, 0xe45a31, 0xf98e09, 0xf9cb35, 0xfcffa4}},
      {"plasma", {0x0d0887, 0x4c02a1, 0x7e03a8, 0xaa2395, 0xcc4778, 0xe66c5c, 0xf89540, 0xfdc527, 0xf0f921}},
      {"diverging", {0x1d4fa0, 0x7fb0dc, 0xf6f6f6, 0xee9a7c, 0xb01828}},
      {"grey", {0x000000, 0xffffff}},
      {"gray", {0x000000, 0xffffff}},
  };
  return kChoices;
}

std::optional<Toned> to_picture_on_card(Array array, const Tone& tone, DType deepest, const Workspace& workspace) {
  const auto mapping = fixed_mapping(array.spec, tone);
  const bool own_scale = array.spec.metadata.on_own_scale() && !tone.range;
  if (!mapping || tone.colormap || (array.spec.metadata.alpha && !own_scale)) return std::nullopt;
  const DType depth = std::min(mapping->depth, deepest);
  if (own_scale && array.dtype() == depth && mapping->depth == depth) return Toned{std::move(array)};
  Toned result{workspace.allocate(array.spec.with(depth))};
  result.clipped = workspace.card->device().codec()->map_levels(array, mapping->black, gain_of(*mapping, depth),
                                                                result.picture, workspace);
  return result;
}

Toned to_picture(Array array, const Tone& tone, DType deepest, const Workspace& host) {
  const Metadata& meaning = array.spec.metadata;
  const bool own_scale = meaning.on_own_scale() && !tone.range;
  const bool alpha_apart = meaning.alpha && !own_scale;
  const Index channels = array.shape()[2];
  const Mapping mapping = alpha_apart ? choose_mapping(channel_count(array, 0, channels - 1, host), tone, host)
                                      : choose_mapping(array, tone, host);
  const DType depth = tone.colormap || deepest == DType::kUint8 ? DType::kUint8 : mapping.depth;
  if (own_scale && !tone.colormap && array.dtype() == depth && meaning.levels.depth == depth) return {std::move(array)};
  const Shape& shape = array.shape();
  Toned result{host.allocate({depth, shape})};
  result.clipped = map_levels(array, mapping, result.picture, host.workers);
  if (alpha_apart) {
    Array opacity = host.allocate({depth, {shape[0], shape[1]}});
    map_levels(channel_count(array, channels - 1, 1, host), {0, meaning.levels.white(), depth}, opacity, host.workers);
    const Index size = size_of(depth);
    for (Index i = 0; i < opacity.spec.stored(); ++i)
      std::copy_n(opacity.data() + i * size, size, result.picture.data() + ((i + 1) * channels - 1) * size);
  }
  if (tone.colormap) result.picture = coloured(result.picture, *tone.colormap, host);
  result.picture.spec.metadata = meaning;
  result.picture.spec.metadata.levels = {.depth = depth};
  return result;
}

}  // namespace gpukit::io
