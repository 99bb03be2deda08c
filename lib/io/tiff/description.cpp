#include "lib/io/tiff/description.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "lib/io/tiff/geo.hpp"
#include "lib/io/tiff/imagej.hpp"
#include "lib/io/tiff/ome.hpp"
#include "lib/io/tiff/page.hpp"
#include "lib/model/problem.hpp"

namespace gpukit::io {
namespace {

void describe_pixels(const PageLayout& layout, DType stored, TiffTags& tags) {
  const char kind = kind_of(stored);
  const Metadata& metadata = layout.spec.metadata;
  const Index channels = layout.channels();
  const bool colour = channels == 3 || channels == 4;
  const auto for_each_channel = [](Index count, Index value) {
    return std::vector<Index>(static_cast<size_t>(count), value);
  };
  tags.set_long(TIFFTAG_IMAGELENGTH, layout.height());
  tags.set_long(TIFFTAG_IMAGEWIDTH, layout.width());
  tags.set_shorts(TIFFTAG_SAMPLESPERPIXEL, {channels});
  tags.set_shorts(TIFFTAG_BITSPERSAMPLE, for_each_channel(channels, 8 * size_of(stored)));
  tags.set_shorts(TIFFTAG_SAMPLEFORMAT, for_each_channel(channels, kind == 'c'   ? SAMPLEFORMAT_COMPLEXIEEEFP
                                                                   : kind == 'f' ? SAMPLEFORMAT_IEEEFP
                                                                   : kind == 'i' ? SAMPLEFORMAT_INT
                                                                                 : SAMPLEFORMAT_UINT));
  tags.set_shorts(TIFFTAG_PHOTOMETRIC, {colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK});
  tags.set_shorts(TIFFTAG_PLANARCONFIG, {PLANARCONFIG_CONTIG});
  // A second or fourth channel may be a measurement, so it is alpha only if it came as that. Bare bytes are likely to
  // be meant as a picture, so other programs are told that it is, while gpukit goes on taking it for a channel.
  const bool shown_as_alpha =
      !metadata.alpha && !metadata.bands && stored == DType::kUint8 && channels <= 4 && channels % 2 == 0;
  if (shown_as_alpha) tags.set_text(TIFFTAG_SOFTWARE, kOwnSoftware);
  if (const Index extras = channels - (colour ? 3 : 1); extras > 0)
    tags.set_shorts(
        TIFFTAG_EXTRASAMPLES,
        for_each_channel(extras, metadata.alpha || shown_as_alpha ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED));
  if (!metadata.colours.profile.empty()) tags.set_bytes(TIFFTAG_ICCPROFILE, metadata.colours.profile);
  // White is recorded where the type does not tell it. Floats need it to say which alpha is opaque.
  if (kind == 'f' ? metadata.alpha && metadata.levels.depth : metadata.levels.bits > 0 && stored == DType::kUint16) {
    tags.set_text(TIFFTAG_SOFTWARE, kOwnSoftware);
    tags.set_shorts(TIFFTAG_MAXSAMPLEVALUE, for_each_channel(channels, static_cast<Index>(metadata.levels.white())));
  }
  if (const Resolution& resolution = metadata.geometry.resolution; resolution.known()) {
    tags.set_shorts(TIFFTAG_RESOLUTIONUNIT, {RESUNIT_INCH});
    tags.set_fraction(TIFFTAG_XRESOLUTION, resolution.x);
    tags.set_fraction(TIFFTAG_YRESOLUTION, resolution.y);
  }
  if (metadata.no_data && !is_complex(stored) && is_floating(layout.spec.dtype))
    tags.set_text(kGdalNoDataTag, fmt::format("{}", *metadata.no_data));
}

}  // namespace

TiffDescription::TiffDescription(const Beginning& beginning, const PageLayout& layout, const Packing& packing, bool ome)
    : order(all_axes(layout.leading)) {
  describe_pixels(layout, packing.to, tags);
  const auto* const map = header_of<GeoHeader>(layout.spec);
  const bool on_map = map != nullptr && write_geo_tags(*map, layout, tags);
  if (map != nullptr && !on_map) note_lost_coordinates(beginning);
  const std::string letters = layout.letters();
  if (ome) {
    text = describe_for_ome(layout, packing.to);
  } else if (suits_imagej(layout) && (!on_map || layout.leading > 0)) {
    text = describe_for_imagej(layout, tags);
    std::ranges::sort(order, {}, [&](size_t axis) { return kImageJOrder.find(letters[axis]); });
    if (!std::ranges::is_sorted(order))
      beginning.note(fmt::format(
          "ImageJ has only the order TZC, so the pages of {} were reordered. .ome.tif keeps the order.", letters));
  } else {
    // In tifffile's words.
    Shape shape = layout.spec.shape;
    shape.resize(layout.leading + (layout.channels() > 1 ? 3 : 2));
    if (layout.leading > 1) text = fmt::format(R"({{"shape": [{}]}})", fmt::join(shape, ", "));
    if (layout.spec.metadata.geometry.has_spacing() && !on_map)
      beginning.note("ImageJ has no such axes, so the spacing was left out. .ome.tif keeps it.");
  }
}

}  // namespace gpukit::io
