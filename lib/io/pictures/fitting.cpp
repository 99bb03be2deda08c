#include "lib/io/pictures/fitting.hpp"

#include <algorithm>
#include <array>

#include "lib/arrays/channels.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/arrays/profiles.hpp"
#include "lib/arrays/statistics.hpp"

namespace gpukit::io {
namespace {

constexpr Index kPatternSide = 1024;

// Where the format has pages, the leading axes go into those. So does the first of three if the last is too long for
// colour.
bool is_stack(const Spec& spec, const Format& format) {
  const Metadata& meaning = spec.metadata;
  return format.samples == Samples::kAny &&
         (spec.rank() > 3 || (spec.rank() == 3 && (meaning.stack() || (spec.shape[2] > 4 && !meaning.picture()))));
}

bool has_channels(const Spec& spec, const Format& format) {
  if (!is_stack(spec, format)) return spec.rank() == 3;
  return spec.metadata.stack() ? spec.metadata.dims.ends_with('C') : spec.rank() > 3 && spec.shape.back() <= 4;
}

Index channels_of(const Spec& spec, const Format& format) { return has_channels(spec, format) ? spec.shape.back() : 1; }

size_t axis_of_rows(const Spec& spec, const Format& format) {
  return spec.rank() - (has_channels(spec, format) ? 3 : 2);
}

Array view_as(const Array& array, Shape shape) {
  Array view{array.spec, array.card, Buffer(array.buffer.get(), [](std::byte*) {})};
  view.spec.shape = std::move(shape);
  return view;
}

// Black where the matrix has an entry, on white. A large matrix has several rows and columns to a pixel.
Array pattern_of(const Array& matrix, const Workspace& host) {
  const Index step = divide_up(std::ranges::max(matrix.shape()), kPatternSide);
  Array picture = host.allocate({DType::kUint8,
                                 {divide_up(matrix.shape()[0], step), divide_up(matrix.shape()[1], step)},
                                 std::nullopt,
                                 {.levels = {DType::kUint8}}});
  std::fill_n(picture.data<std::uint8_t>(), picture.spec.stored(), UINT8_MAX);
  host.workers.for_ranges(matrix.shape()[0], step, [&](Index begin, Index end) {
    std::uint8_t* const row = picture.data<std::uint8_t>() + begin / step * picture.shape()[1];
    for (Index k = matrix.csr->offsets()[begin]; k < matrix.csr->offsets()[end]; ++k) {
      if (const auto value = matrix.at(k); value.re != 0 || value.im != 0) row[matrix.csr->columns()[k] / step] = 0;
    }
  });
  host.log->note(fmt::format("drew the matrix's pattern{}. convert --dense draws its values.",
                             step > 1 ? fmt::format(", {0} x {0} entries to a pixel", step) : ""));
  return picture;
}

// The same number if the format has it. Otherwise alpha is kept before colour is, and colour is added only if it must.
Index stored_channels(Index channels, const Format& format) {
  for (const Index choice :
       {channels, channels % 2 == 0 ? Index{4} : channels, channels < 3 ? Index{1} : 3, Index{3}}) {
    if (format.channels.empty() || format.channels.find(static_cast<char>('0' + choice)) != std::string_view::npos)
      return choice;
  }
  return 1;
}

// Drops the last of two or four bands.
Array without_extra_band(const Array& picture, const Workspace& host) {
  Spec spec = picture.spec;
  const Index pixel = spec.shape[2]-- * size_of(spec.dtype);
  const Index kept = pixel - size_of(spec.dtype);
  Array result = host.allocate(spec);
  for (Index i = 0; i < spec.shape[0] * spec.shape[1]; ++i)
    std::copy_n(picture.data() + i * pixel, kept, result.data() + i * kept);
  return result;
}

// Few programs open a picture of 64-bit integers. With `one_type`, as far as can be, the values do not decide.
DType narrowest_for(const Array& integers, bool one_type, const Workspace& host) {
  if (one_type && !integers.spec.metadata.levels.depth) return DType::kInt64;
  const Statistics s = statistics_of(integers, host.workers);
  if (!one_type && s.lowest >= 0 && s.highest <= UINT16_MAX)
    return s.highest <= UINT8_MAX ? DType::kUint8 : DType::kUint16;
  return s.lowest >= INT32_MIN && s.highest <= INT32_MAX ? DType::kInt32 : DType::kInt64;
}

// Leaves a profile only if it fits. For a format other than PNG, a PNG's gamma becomes one.
void settle_profile(Metadata& metadata, Index channels, const Format& format) {
  if (!profile_fits(metadata.colours.profile, channels)) metadata.colours.profile.clear();
  if (metadata.colours.profile.empty() && format.write != write_png && channels <= 4)
    metadata.colours.profile = profile_of(metadata.colours.png, channels < 3);
}

// Arithmetic keeps a picture's black and white, which is not what `x / 255` or a z-score is after. Some rows tell.
void note_if_blank(const Array& levels, const Workspace& place) {
  constexpr Index kRows = 32;
  const Index size = size_of(levels.dtype());
  const Index channels = levels.shape()[2];
  const Index pitch = levels.shape()[1] * channels * size;
  std::array<Index, 3> counts{};  // of nearly black, of nearly white, and of all
  for (Index y = 0; y < levels.shape()[0]; y += divide_up(levels.shape()[0], kRows)) {
    const std::vector<std::uint8_t> row = place.fetch(levels.data<std::uint8_t>() + y * pitch, pitch);
    for (Index i = 0; i < pitch / size; ++i) {
      if (levels.spec.metadata.alpha && i % channels == channels - 1) continue;
      const int level = row[(i + 1) * size - 1];  // the high byte
      counts[0] += level < 8 ? 1 : 0;
      counts[1] += level >= 248 ? 1 : 0;
      ++counts[2];
    }
  }
  if (20 * std::max(counts[0], counts[1]) < 19 * counts[2]) return;
  place.log->note(
      fmt::format("the picture is nearly all {}, since it keeps the input's black and white levels. Add --range auto "
                  "to stretch its values from black to white.",
                  counts[0] > counts[1] ? "black" : "white"));
}

// Labels keep their numbers, in 8 bits where a format has no more.
Array as_label_levels(const Array& labels, const Format& format, const std::string& name, const Workspace& host) {
  const bool narrow = format.samples == Samples::kByte;
  const double highest = statistics_of(labels, host.workers).highest;
  if (format.write == write_jpeg || format.write == write_webp || highest > (narrow ? UINT8_MAX : UINT16_MAX))
    refuse("{} cannot hold these {} labels as they are. Write a .tif file, or draw them with overlay.", name, highest);
  Array levels = cast_array(labels, narrow || highest <= UINT8_MAX ? DType::kUint8 : DType::kUint16, host);
  levels.spec.metadata.levels = {levels.dtype()};
  return levels;
}

}  // namespace

void accept_picture(const Spec& spec, const Format& format, const Tone& tone, const std::string& name) {
  const bool as_it_is = format.samples == Samples::kAny && !tone.range && !tone.colormap;
  if (is_complex(spec.dtype) && !as_it_is && !spec.sparse())
    refuse("the result is complex, which {} cannot hold. Write a .npy file, or end the chain with: then eval 'abs(x)'",
           name);
  const bool stack = is_stack(spec, format);
  const Index channels = channels_of(spec, format);
  if (spec.rank() < 2 || (spec.rank() > 3 && !stack) || channels > (format.channels.empty() ? UINT16_MAX : 4) ||
      std::ranges::min(spec.shape) == 0 || (spec.metadata.stack() && !stack)) {
    refuse("the result is {}{}, but a picture is H x W, or H x W x 1 to 4 channels. Write a .npy{} file.",
           spec.metadata.stack() ? "a stack of " : "", describe(spec.shape),
           spec.rank() > 2 && format.samples != Samples::kAny ? " or .tif" : "");
  }
  if (tone.colormap && channels > 1)
    refuse(
        "the result has {} channels, but --colormap colours one. Leave it out, or pick a channel with: then slice "
        "...,0",
        channels);
  if (spec.sparse()) return;
  const Index height = spec.shape[axis_of_rows(spec, format)];
  const Index width = spec.shape[axis_of_rows(spec, format) + 1];
  if (std::max(height, width) > format.longest_side ||
      height * (width + 3) * stored_channels(tone.colormap ? 3 : channels, format) > format.most_samples)
    refuse("the result is {}, which is too large for {}. Write a .png, .tif or .npy file.", describe(spec.shape),
           format.title);
}

std::optional<std::pair<Spec, size_t>> as_pages(Spec spec, const Tone& tone) {
  constexpr Format kPages{.samples = Samples::kAny};
  if (tone.range || tone.colormap || spec.sparse() || (spec.dtype == DType::kInt64 && spec.metadata.widened))
    return std::nullopt;
  settle_profile(spec.metadata, channels_of(spec, kPages), kPages);
  return std::pair(spec, axis_of_rows(spec, kPages));
}

std::optional<Toned> fit_picture_on_card(const Array& array, const Format& format, const Tone& tone,
                                         const Workspace& workspace) {
  const Metadata& metadata = array.spec.metadata;
  const Index channels = channels_of(array.spec, format);
  if (array.spec.sparse() || metadata.labels || stored_channels(channels, format) != channels ||
      (channels % 2 == 0 && metadata.bands))
    return std::nullopt;
  auto toned = to_picture_on_card(view_as(array, {array.shape()[0], array.shape()[1], channels}), tone,
                                  format.samples == Samples::kByte ? DType::kUint8 : DType::kUint16, workspace);
  if (!toned) return toned;
  settle_profile(toned->picture.spec.metadata, channels, format);
  if (metadata.computed && metadata.levels.depth && !tone.range) note_if_blank(toned->picture, workspace);
  return toned;
}

Toned fit_picture(const Array& array, const Format& format, const OutputSettings& settings, const std::string& name,
                  const Workspace& host) {
  const Tone& tone = settings.tone;
  if (array.spec.sparse()) {
    const Array pattern = pattern_of(array, host);
    Toned fitted = fit_picture(pattern, format, settings, name, host);
    return {cast_array(fitted.picture, fitted.picture.dtype(), host)};  // a copy, since the pattern ends here
  }
  const bool stack = is_stack(array.spec, format);
  const Index channels = channels_of(array.spec, format);
  const Shape whole(array.shape().begin(),
                    array.shape().begin() + static_cast<Index>(axis_of_rows(array.spec, format)) + 2);
  const Index width = whole.back();
  Toned toned{view_as(array, {array.spec.stored() / width / channels, width, channels})};
  if (channels % 2 == 0 && array.spec.metadata.bands && format.samples != Samples::kAny) {
    host.log->note(fmt::format("{}: left out band {}, which is not alpha. TIFF keeps it.", name, channels));
    toned.picture = without_extra_band(toned.picture, host);
  }
  const bool keeps_values = format.samples == Samples::kAny || format.samples == Samples::kFloat;
  const bool levels = !keeps_values || tone.range || tone.colormap || array.dtype() == DType::kBool;
  if (array.spec.metadata.labels && !keeps_values && !tone.range && !tone.colormap)
    toned.picture = as_label_levels(toned.picture, format, name, host);
  if (levels)
    toned = to_picture(std::move(toned.picture), tone,
                       format.samples == Samples::kByte ? DType::kUint8 : DType::kUint16, host);
  Array& picture = toned.picture;
  if (levels && array.spec.metadata.computed && array.spec.metadata.levels.depth && !tone.range && !tone.colormap)
    note_if_blank(picture, host);
  if (format.samples == Samples::kAny && picture.dtype() == DType::kInt64 && picture.spec.metadata.widened)
    picture = cast_array(picture, narrowest_for(picture, settings.one_type, host), host);
  if (format.samples == Samples::kFloat && picture.dtype() != DType::kFloat32)
    picture = cast_array(picture, DType::kFloat32, host);

  const auto lose = [&](std::string_view what, std::string_view outcome) {
    host.log->note(fmt::format("{}: {} has no {}{}. PNG and TIFF keep it.", name, format.title, what, outcome));
  };
  const Index given = picture.shape()[2];
  const Index kept = stored_channels(given, format);
  if (given % 2 == 0 && kept % 2 == 1) lose("alpha", ", so the picture was laid over white");
  if (given >= 3 && kept == 1) lose("colour", ", so the picture was reduced to luma");
  if (tone.colormap) picture.spec.metadata.colours = {};
  settle_profile(picture.spec.metadata, given, format);
  if (const std::string profile = picture.spec.metadata.colours.profile;
      !profile.empty() && !(format.keeps_tags && profile_fits(profile, kept))) {
    std::optional<Array> managed = levels ? in_srgb(picture, profile, host) : std::nullopt;
    if (managed) {
      picture = std::move(*managed);
      host.log->note(fmt::format("{}: {} cannot carry this ICC profile, so the colours were converted to sRGB.", name,
                                 format.title));
    } else {
      lose("place for this ICC profile", "");
    }
    picture.spec.metadata.colours.profile.clear();
  }
  if (kept != given) picture = with_channels(picture, kept, host);
  if (!format.keeps_tags && picture.spec.metadata.geometry.resolution.known()) lose("place for the resolution", "");
  if (stack) (picture.spec.shape = whole).push_back(kept);
  return toned;
}

}  // namespace gpukit::io
