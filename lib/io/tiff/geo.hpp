// GeoTIFF's tags, and GDAL's.
#pragma once

#include <array>

#include "lib/io/tiff/declarations.hpp"
#include "lib/io/tiff/pages.hpp"
#include "lib/io/tiff/tags.hpp"

namespace gpukit::io {

constexpr int kGdalNoDataTag = 42113;
constexpr std::string_view kMapTitle = "the place on the map";

// A position in the raster counts columns and then rows from the picture's corner.
struct GeoHeader final : FileHeader {
  std::optional<std::array<double, 6>> transform;  // for x and then y: a column's step, a row's, and the corner's
  std::vector<double> tie_points;                  // six numbers each. With a transform, they only give a height.
  double height_scale = 0;

  // The projection, which is copied as it is.
  std::vector<double> keys;
  std::vector<double> key_numbers;
  std::string key_texts;

  size_t row_axis = 0;

  // A key whose value stands in the directory; 0 if there is none.
  [[nodiscard]] double key(int number) const;
};

bool is_geographic(const TiffDirectories& directories);
void read_geo_tags(const TiffDirectories& directories, Index samples, Declarations& found, const Reading& reading);

// False if the result's rows and columns no longer lie on the map.
bool write_geo_tags(const GeoHeader& header, const PageLayout& layout, TiffTags& tags);

}  // namespace gpukit::io
