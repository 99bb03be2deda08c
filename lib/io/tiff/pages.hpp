#pragma once

#include "lib/io/headers.hpp"

namespace gpukit::io {

// An array as a TIFF file holds it: the axes that count its pages, then rows, columns, and perhaps channels.
struct PageLayout {
  Spec spec;
  size_t leading = 0;  // axes before the rows

  [[nodiscard]] Shape page_extents() const {
    return {spec.shape.begin(), spec.shape.begin() + static_cast<Index>(leading)};
  }
  [[nodiscard]] Index pages() const { return element_count(page_extents()); }
  [[nodiscard]] Index height() const { return spec.shape[leading]; }
  [[nodiscard]] Index width() const { return spec.shape[leading + 1]; }
  [[nodiscard]] Index channels() const { return spec.rank() > leading + 2 ? spec.shape.back() : 1; }

  // Those of the leading axes; kUnnamedAxis for one that has none.
  [[nodiscard]] std::string letters() const {
    const Metadata& meaning = spec.metadata;
    if (meaning.dims.empty() && leading == 1 && meaning.geometry.scale(0).spacing != 0) return "Z";
    return meaning.stack() ? meaning.dims.substr(0, leading) : std::string(leading, kUnnamedAxis);
  }

  [[nodiscard]] Index extent_of(char letter) const {
    const size_t axis = letters().find(letter);
    return axis < leading ? spec.shape[axis] : 1;
  }

  [[nodiscard]] AxisScale scale_of(char letter) const {
    return spec.metadata.geometry.scale(letter == 'Y' ? leading : letter == 'X' ? leading + 1 : letters().find(letter));
  }
};

}  // namespace gpukit::io
