#include "lib/io/tiff/geo.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

namespace gpukit::io {
namespace {

constexpr int kGeoScaleTag = 33550;
constexpr int kGeoTiePointsTag = 33922;
constexpr int kGeoTransformTag = 34264;
constexpr int kGeoKeysTag = 34735;
constexpr int kGeoKeyNumbersTag = 34736;
constexpr int kGeoKeyTextsTag = 34737;
constexpr int kGdalMetadataTag = 42112;
constexpr int kCameraModelTag = 50844;  // rational polynomials

constexpr int kModelTypeKey = 1024;
constexpr int kRasterTypeKey = 1025;
constexpr int kGeographicSystemKey = 2048;
constexpr int kProjectedSystemKey = 3072;
constexpr int kLinearUnitKey = 3076;
constexpr size_t kTiePoint = 6;  // column, row, 0; x, y, height

void read_gdal(const TiffDirectories& directories, Index samples, Calibration& found) {
  if (const auto marker = to_real(trim(directories.text(0, kGdalNoDataTag)))) found.missing = {*marker};
  pugi::xml_document xml;
  xml.load_string(directories.text(0, kGdalMetadataTag).c_str());
  for (const pugi::xml_node& item : xml.child("GDALMetadata").children("Item")) {
    const std::string_view role = item.attribute("role").value();
    const Index sample = item.attribute("sample").as_llong(-1);
    const auto value = to_real(trim(item.child_value()));
    if ((role != "scale" && role != "offset") || sample < 0 || sample >= samples || !value ||
        *value == (role == "scale" ? 1 : 0))
      continue;
    found.polynomials.resize(static_cast<size_t>(samples), {0, 1});
    found.polynomials[sample][role == "scale" ? 1 : 0] = *value;
  }
}

// The raster position of the first pixel's centre. Where pixels are points, not areas, that is the raster's origin.
double first_centre(const GeoHeader& header) {
  constexpr double kPixelIsPoint = 2;
  return header.key(kRasterTypeKey) == kPixelIsPoint ? 0 : 0.5;
}

void read_transform(const TiffDirectories& directories, GeoHeader& header) {
  const std::vector<double> matrix = directories.numbers(0, kGeoTransformTag);
  const std::vector<double> scale = directories.numbers(0, kGeoScaleTag);
  const std::vector<double>& tie = header.tie_points;
  if (scale.size() >= 2 && tie.size() >= kTiePoint) {
    header.transform = {scale[0], 0,         tie[3] - tie[0] * scale[0],
                        0,        -scale[1], tie[4] + tie[1] * scale[1]};  // Y runs down
    header.height_scale = scale.size() > 2 ? scale[2] : 0;
  } else if (matrix.size() == 16) {
    header.transform = {matrix[0], matrix[1], matrix[3], matrix[4], matrix[5], matrix[7]};
  }
}

// Only a grid that follows the map's axes has spacings along them.
void read_scales(const GeoHeader& header, Declarations& found) {
  constexpr double kMetre = 9001;
  constexpr double kLatitudeLongitude = 2;
  if (!header.transform || (*header.transform)[1] != 0 || (*header.transform)[3] != 0) return;
  const auto& t = *header.transform;
  const std::string unit = header.key(kModelTypeKey) == kLatitudeLongitude ? "deg"
                           : header.key(kLinearUnitKey) == kMetre          ? "m"
                                                                           : "";
  found.scales['X'] = {t[0], t[2] + t[0] * first_centre(header), unit};
  found.scales['Y'] = {t[4], t[5] + t[4] * first_centre(header), unit};
}

}  // namespace

// After a head of four numbers, each key has four: its number, the tag that holds its value or 0, a count, and the
// value.
double GeoHeader::key(int number) const {
  for (size_t at = 4; at + 3 < keys.size(); at += 4) {
    if (keys[at] == number && keys[at + 1] == 0) return keys[at + 3];
  }
  return 0;
}

bool is_geographic(const TiffDirectories& directories) {
  return std::ranges::any_of(std::array{kGeoKeysTag, kGeoScaleTag, kGeoTiePointsTag, kGeoTransformTag, kGdalMetadataTag,
                                        kGdalNoDataTag, kCameraModelTag},
                             [&](int tag) { return directories.tag(0, tag).count > 0; });
}

void read_geo_tags(const TiffDirectories& directories, Index samples, Declarations& found, const Reading& reading) {
  read_gdal(directories, samples, found.calibration);
  const auto header = std::make_shared<GeoHeader>();
  header->tie_points = directories.numbers(0, kGeoTiePointsTag);
  header->tie_points.resize(header->tie_points.size() / kTiePoint * kTiePoint);
  header->keys = directories.numbers(0, kGeoKeysTag);
  header->key_numbers = directories.numbers(0, kGeoKeyNumbersTag);
  header->key_texts = directories.text(0, kGeoKeyTextsTag);
  read_transform(directories, *header);
  if (directories.tag(0, kGdalMetadataTag).count > 0 || directories.tag(0, kCameraModelTag).count > 0)
    reading.leave_out("GDAL's further tags");
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (header->transform ? !std::ranges::all_of(*header->transform, is_finite)
                        : header->tie_points.empty() && header->keys.empty())
    return;
  read_scales(*header, found);
  const std::array<double, 6> t = header->transform.value_or(std::array<double, 6>());
  if (header->transform) header->entries.emplace_back("transform", FactList{{t.begin(), t.end()}});
  if (const double code =
          header->key(header->key(kProjectedSystemKey) > 0 ? kProjectedSystemKey : kGeographicSystemKey);
      code > 0 && code < INT16_MAX)
    header->entries.emplace_back("epsg", static_cast<Index>(code));
  if (!header->key_texts.empty()) header->entries.emplace_back("citation", header->key_texts);
  header->coordinates_title = kMapTitle;
  header->coordinates = fmt::format("{};{};{};{}", fmt::join(t, " "), fmt::join(header->tie_points, " "),
                                    fmt::join(header->keys, " "), fmt::join(header->key_numbers, " "));
  found.header = header;
}

bool write_geo_tags(const GeoHeader& header, const PageLayout& layout, TiffTags& tags) {
  const Placement& placement = layout.spec.metadata.geometry.placement;
  const std::array old_axes{header.row_axis + 1, header.row_axis};  // columns first, as a raster position has them
  // The old raster position is `moved` of the new one, in the layout of a transform.
  std::array<double, 6> moved{};
  const double centre = first_centre(header);
  for (size_t i = 0; i < 2; ++i) {
    const double across = placement.steps[layout.leading + 1][old_axes.at(i)];
    const double down = placement.steps[layout.leading][old_axes.at(i)];
    std::ranges::copy(std::array{across, down, placement.first[old_axes.at(i)] + centre - centre * (across + down)},
                      &moved.at(3 * i));
  }
  const double determinant = moved[0] * moved[4] - moved[1] * moved[3];
  if (determinant == 0 || std::isnan(moved[2] + moved[5])) return false;

  if (header.transform) {
    const auto& old = *header.transform;
    std::array<double, 6> t{};
    for (size_t i = 0; i < t.size(); ++i)
      t.at(i) = old.at(i / 3 * 3) * moved.at(i % 3) + old.at(i / 3 * 3 + 1) * moved.at(3 + i % 3) +
                (i % 3 == 2 ? old.at(i) : 0);
    if (t[1] == 0 && t[3] == 0 && t[0] > 0 && t[4] < 0) {
      tags.set_doubles(kGeoScaleTag, {t[0], -t[4], header.height_scale});
      tags.set_doubles(kGeoTiePointsTag, {0, 0, 0, t[2], t[5], header.tie_points.empty() ? 0 : header.tie_points[5]});
    } else {
      tags.set_doubles(kGeoTransformTag, {t[0], t[1], 0, t[2], t[3], t[4], 0, t[5], 0, 0, 0, 0, 0, 0, 0, 1});
    }
  } else if (std::vector<double> points = header.tie_points; !points.empty()) {
    for (size_t at = 0; at < points.size(); at += kTiePoint) {
      const double column = points[at] - moved[2];
      const double row = points[at + 1] - moved[5];
      points[at] = (moved[4] * column - moved[1] * row) / determinant;
      points[at + 1] = (moved[0] * row - moved[3] * column) / determinant;
    }
    tags.set_doubles(kGeoTiePointsTag, points);
  }
  std::vector<Index> keys;
  for (const double number : header.keys) keys.push_back(convert<std::uint16_t>(number));
  if (!keys.empty()) tags.set_shorts(kGeoKeysTag, keys);
  if (!header.key_numbers.empty()) tags.set_doubles(kGeoKeyNumbersTag, header.key_numbers);
  if (!header.key_texts.empty()) tags.set_text(kGeoKeyTextsTag, header.key_texts);
  return true;
}

}  // namespace gpukit::io
