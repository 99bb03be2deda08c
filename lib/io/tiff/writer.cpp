// Writes TIFF, through libtiff: uncompressed, and a page for each picture of a stack.
#include <fmt/format.h>

#include <algorithm>

#include "lib/arrays/conversion.hpp"
#include "lib/io/tiff/page.hpp"

namespace gpukit::io {
namespace {

void describe_page(const TiffHandle& tiff, const Spec& spec, Index height, Index width, Index channels,
                   Index strip_rows) {
  const char kind = kind_of(spec.dtype);
  const Metadata& metadata = spec.metadata;
  const bool colour = channels == 3 || channels == 4;
  tiff.set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(height));
  tiff.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(width));
  tiff.set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(strip_rows));
  tiff.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(channels));
  tiff.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(spec.dtype)));
  tiff.set(TIFFTAG_SAMPLEFORMAT, kind == 'c'   ? SAMPLEFORMAT_COMPLEXIEEEFP
                                 : kind == 'f' ? SAMPLEFORMAT_IEEEFP
                                 : kind == 'i' ? SAMPLEFORMAT_INT
                                               : SAMPLEFORMAT_UINT);
  tiff.set(TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  tiff.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  // A second or fourth channel may be a measurement, so it is alpha only if it came as that. Bare bytes are likely to
  // be meant as a picture, so other programs are told that it is, while gpukit goes on taking it for a channel.
  const bool shown_as_alpha =
      !metadata.alpha && !metadata.bands && spec.dtype == DType::kUint8 && channels <= 4 && channels % 2 == 0;
  if (shown_as_alpha) tiff.set(TIFFTAG_SOFTWARE, kOwnSoftware);
  const std::vector<std::uint16_t> extras(
      static_cast<size_t>(channels - (colour ? 3 : 1)),
      metadata.alpha || shown_as_alpha ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
  if (!extras.empty()) tiff.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  if (!metadata.profile.empty())
    tiff.set(TIFFTAG_ICCPROFILE, static_cast<std::uint32_t>(metadata.profile.size()), metadata.profile.data());
  if (metadata.bits > 0 && spec.dtype == DType::kUint16) {
    tiff.set(TIFFTAG_SOFTWARE, kOwnSoftware);
    tiff.set(TIFFTAG_MAXSAMPLEVALUE, static_cast<int>(metadata.white()));
  }
  if (!metadata.resolution.known()) return;
  tiff.set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  tiff.set(TIFFTAG_XRESOLUTION, metadata.resolution.x);
  tiff.set(TIFFTAG_YRESOLUTION, metadata.resolution.y);
}

// The shape of a stack: in ImageJ's words if it has ImageJ's axes in their order, and otherwise in tifffile's.
std::string stack_description(const Spec& spec) {
  const size_t leading = spec.rank() - 3;
  const std::string dims =
      spec.metadata.stack() ? spec.metadata.dims.substr(0, leading) : std::string(leading, kUnnamedAxis);
  if (std::string_view("TZC TC").find(dims) == std::string_view::npos ||
      (spec.shape.back() != 1 && spec.shape.back() != 3)) {
    const std::span shape = std::span(spec.shape).first(spec.rank() - (spec.shape.back() == 1 ? 1 : 0));
    return leading > 1 ? fmt::format(R"({{"shape": [{}]}})", fmt::join(shape, ", ")) : "";
  }
  std::string text = fmt::format("ImageJ=1.11a\nimages={}\n", element_count(std::span(spec.shape).first(leading)));
  for (size_t axis = 0; axis < leading; ++axis)
    text += fmt::format("{}={}\n",
                        dims[axis] == 'T'   ? "frames"
                        : dims[axis] == 'Z' ? "slices"
                                            : "channels",
                        spec.shape[axis]);
  return text + "hyperstack=true\n";
}

// Puts the input's no-data value back in place of NaN, and returns it. If a real value equals it now, NaN has to stay.
double mark_no_data(Array& values, double marker, const Workspace& host) {
  Array marked = cast_array(values, values.dtype(), host);
  const bool usable = visit_real(values.dtype(), [&]<class T>(T) {
    const std::span all(marked.data<T>(), static_cast<size_t>(marked.spec.stored()));
    const auto own = static_cast<T>(std::clamp<double>(marker, -kHighest<T>, kHighest<T>));
    if (!std::isfinite(marker) || std::ranges::count(all, own) > 0) return false;
    std::ranges::replace_if(all, [](T value) { return std::isnan(value); }, own);
    marker = own;
    return true;
  });
  if (!usable) return NAN;
  const std::optional<DType> integers = values.spec.metadata.origin.integer_type;
  values = integers ? cast_array(marked, *integers, host) : std::move(marked);
  return marker;
}

// libtiff writes only tags that it knows.
void set_no_data(const TiffHandle& tiff, double marker) {
  static const TIFFFieldInfo kField{
      kGdalNoDataTag, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_ASCII, FIELD_CUSTOM, 1, 0, const_cast<char*>("GDALNoData")};
  if (LIBTIFF(TIFFFindField)(tiff.get(), kGdalNoDataTag, TIFF_ANY) == nullptr)
    tiff.require(LIBTIFF(TIFFMergeFieldInfo)(tiff.get(), &kField, 1) == 0);
  tiff.set(kGdalNoDataTag, fmt::format("{}", marker).c_str());
}

}  // namespace

void write_tiff(const Writing& writing) {
  Array array{writing.array.spec, nullptr, Buffer(writing.array.buffer.get(), [](std::byte*) {})};
  const std::optional<double> given = array.spec.metadata.no_data;
  const bool has_gaps = given && (array.dtype() == DType::kFloat32 || array.dtype() == DType::kFloat64);
  const double no_data = has_gaps ? mark_no_data(array, given.value_or(NAN), writing.host) : 0;
  const Spec& spec = array.spec;
  const std::span page_shape = std::span(spec.shape).last(3);
  const Index pages = element_count(std::span(spec.shape).first(spec.rank() - 3));
  const Index height = page_shape[0];
  const Index pitch = page_shape[1] * page_shape[2] * size_of(spec.dtype);
  const Index strip_rows = std::clamp<Index>(4 * kGrain / pitch, 1, height);
  const Index tags = pages * (1024 + std::ssize(spec.metadata.profile) + 8 * divide_up(height, strip_rows));
  const std::string description = spec.rank() > 3 ? stack_description(spec) : "";
  TiffHandle tiff(writing.file, spec.bytes() + tags > UINT32_MAX);
  // ImageJ reads a stack's pixels in one piece, so all directories go behind them.
  constexpr Index kFirstPixel = 16;
  for (Index page = 0; page < pages; ++page) {
    describe_page(tiff, spec, height, page_shape[1], page_shape[2], strip_rows);
    if (page == 0 && !description.empty()) tiff.set(TIFFTAG_IMAGEDESCRIPTION, description.c_str());
    if (has_gaps) set_no_data(tiff, no_data);
    for (Index top = 0; top < height; top += strip_rows) {
      tiff.pretend_end_at(kFirstPixel + (page * height + top) * pitch);
      tiff.require(LIBTIFF(TIFFWriteRawStrip)(tiff.get(), static_cast<std::uint32_t>(top / strip_rows),
                                              array.data() + (page * height + top) * pitch,
                                              std::min(strip_rows, height - top) * pitch) > 0);
    }
    tiff.pretend_end_at(std::max(tiff.size(), kFirstPixel + spec.bytes()));
    tiff.require(LIBTIFF(TIFFWriteDirectory)(tiff.get()) != 0);
  }
  tiff.finish();
}

}  // namespace gpukit::io
