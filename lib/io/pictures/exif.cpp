#include "lib/io/pictures/exif.hpp"

#include <libexif/exif-data.h>

#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

constexpr std::string_view kPrefix{"Exif\0\0", 6};
constexpr int kInches = 2;
constexpr int kCentimetres = 3;

using OwnedExif = std::unique_ptr<ExifData, void (*)(ExifData*)>;

OwnedExif make_exif() {
  OwnedExif data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);  // it would make up a resolution
  return data;
}

}  // namespace

Exif read_exif(std::string_view block) {
  const std::string prefixed = std::string(block.starts_with("Exif") ? "" : kPrefix).append(block);
  const OwnedExif data = make_exif();
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(prefixed.data()),
                      static_cast<unsigned>(prefixed.size()));
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  // The first directory is the picture's; the second is its thumbnail's.
  const auto number = [&](ExifTag tag, double otherwise) -> double {
    const ExifEntry* const entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], tag);
    if (entry == nullptr || entry->size < exif_format_get_size(entry->format)) return otherwise;
    if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
    if (entry->format == EXIF_FORMAT_LONG) return exif_get_long(entry->data, order);
    if (entry->format != EXIF_FORMAT_RATIONAL) return otherwise;
    const ExifRational ratio = exif_get_rational(entry->data, order);
    return ratio.denominator == 0 ? otherwise : 1.0 * ratio.numerator / ratio.denominator;
  };
  const double unit = number(EXIF_TAG_RESOLUTION_UNIT, kInches);
  const double scale = unit == kInches ? 1 : unit == kCentimetres ? kCentimetresAnInch : 0;
  return {Orientation(convert<int>(number(EXIF_TAG_ORIENTATION, 1))),
          {number(EXIF_TAG_X_RESOLUTION, 0) * scale, number(EXIF_TAG_Y_RESOLUTION, 0) * scale}};
}

std::string exif_block(const Resolution& resolution) {
  constexpr ExifLong kDenominator = 100;
  const OwnedExif data = make_exif();
  for (const ExifTag tag : {EXIF_TAG_X_RESOLUTION, EXIF_TAG_Y_RESOLUTION, EXIF_TAG_RESOLUTION_UNIT}) {
    const std::unique_ptr<ExifEntry, void (*)(ExifEntry*)> entry(exif_entry_new(), exif_entry_unref);
    if (!entry) throw std::bad_alloc();
    entry->tag = tag;
    exif_content_add_entry(data->ifd[EXIF_IFD_0], entry.get());
    exif_entry_initialize(entry.get(), tag);  // the unit's default is the inch
    if (tag == EXIF_TAG_RESOLUTION_UNIT || entry->data == nullptr) continue;
    const double value = tag == EXIF_TAG_X_RESOLUTION ? resolution.x : resolution.y;
    exif_set_rational(entry->data, exif_data_get_byte_order(data.get()),
                      {convert<ExifLong>(value * kDenominator), kDenominator});
  }
  unsigned char* bytes = nullptr;
  unsigned size = 0;
  exif_data_save_data(data.get(), &bytes, &size);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner(bytes, std::free);
  if (size < kPrefix.size()) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes) + kPrefix.size(), size - kPrefix.size()};
}

}  // namespace gpukit::io
