#pragma once

#include <string_view>

#include "lib/core/workspace.hpp"

namespace gpukit::io {

// How a stored picture has to be turned to stand upright, by its EXIF tag.
class Orientation {
 public:
  Orientation() = default;

  // From an EXIF block, without the "Exif" that precedes it in a JPEG file.
  explicit Orientation(std::string_view exif);

  // Between the stored shape and the upright one, either way.
  [[nodiscard]] Spec turned(Spec spec) const;

  [[nodiscard]] Array upright(Array stored, const Workspace& host) const;

 private:
  int code_ = 1;
};

inline Spec picture_spec(DType dtype, Index height, Index width, Index channels) {
  return {dtype, channels == 1 ? Shape{height, width} : Shape{height, width, channels}};
}

}  // namespace gpukit::io
