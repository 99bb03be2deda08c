// A card's own picture codecs, as the file formats see them.
#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit {

// Safe for any number of threads. Arrays are on the workspace's card, and every call waits for its work.
class Codec {
 public:
  virtual ~Codec() = default;

  // A whole, single-scan JPEG of grey or YCbCr, turned upright by its EXIF code. Empty if the card cannot decode it.
  virtual std::optional<Array> decode_jpeg(std::string_view bytes, const Spec& stored, int orientation,
                                           const Spec& upright, const Workspace& workspace) = 0;

  // The file for H x W x 1 or 3 bytes, with colour subsampled 4:2:0. Empty if the card cannot encode it.
  virtual std::optional<std::string> encode_jpeg(const Array& picture, int quality, const Workspace& workspace) = 0;

  // The zlib stream of a PNG's rows, for H x W x channels of uint8 or uint16.
  virtual std::string compress_png(const Array& picture, const Workspace& workspace) = 0;

  // levels = (values - black) * gain. Returns how many were clipped.
  virtual Index map_levels(const Array& values, double black, double gain, Array& levels,
                           const Workspace& workspace) = 0;

  // Gives back the decoders that are not in use.
  virtual void trim() = 0;
};

}  // namespace gpukit
