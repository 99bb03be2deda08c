#include "lib/io/orientation.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <numeric>

#include "lib/core/permute.hpp"

namespace gpukit::io {

Orientation::Orientation(std::string_view exif) {
  const std::string block = std::string("Exif\0\0", 6).append(exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()),
                              static_cast<unsigned>(block.size())),
      exif_data_unref);
  // The first directory is the picture's; the second is its thumbnail's.
  const ExifEntry* const entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return;
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  if (code >= 1 && code <= 8) code_ = code;
}

Spec Orientation::turned(Spec spec) const {
  if (code_ > 4) std::swap(spec.shape[0], spec.shape[1]);
  return spec;
}

// Codes 5 to 8 are a transposition followed by what codes 1 to 4 do: nothing, a mirror, both, or a flip.
Array Orientation::upright(Array stored, const Workspace& host) const {
  if (code_ > 4) {
    std::vector<size_t> axes(stored.spec.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[0], axes[1]);
    stored = permuted(stored, axes, host);
  }
  const int turn = (code_ - 1) % 4;
  const Index height = stored.shape()[0];
  const Index width = stored.shape()[1];
  const Index pixel = stored.spec.bytes() / (height * width);
  const auto at = [&](Index y, Index x) { return stored.data() + (y * width + x) * pixel; };
  for (Index y = 0; turn >= 2 && y < height / 2; ++y) std::swap_ranges(at(y, 0), at(y, width), at(height - 1 - y, 0));
  if (turn == 1 || turn == 2) {
    host.workers.for_ranges(height, grain_for(width), [&](Index begin, Index end) {
      for (Index y = begin; y < end; ++y) {
        for (Index x = 0; x < width / 2; ++x) std::swap_ranges(at(y, x), at(y, x + 1), at(y, width - 1 - x));
      }
    });
  }
  return stored;
}

}  // namespace gpukit::io
