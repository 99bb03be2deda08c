#include "lib/io/tiff/declarations.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <pugixml.hpp>

#include "lib/arrays/conversion.hpp"
#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

constexpr int kGeoScaleTag = 33550;
constexpr int kMetaMorphPlanesTag = 33629;
constexpr int kGeoTransformTag = 34264;
constexpr int kGeoKeysTag = 34735;
constexpr int kGdalMetadataTag = 42112;
constexpr int kImageJExtrasTag = 50839;
constexpr Index kMostPlanes = Index{1} << 24;

void add_axis(DeclaredStack& stack, char letter, Index extent) {
  if (extent <= 1 || extent > kMostPlanes) return;
  stack.extents.push_back(extent);
  stack.dims += letter;
}

double count_of(const Shape& extents) {
  double count = 1;
  for (const Index extent : extents) count *= static_cast<double>(extent);
  return count;
}

void read_imagej(std::string_view description, Declarations& found, const InputFile& file, const Reading& reading) {
  std::map<std::string_view, std::string_view> words;
  for (const std::string_view line : split(description, "\n")) words[split(line, "=")[0]] = split(line, "=").back();
  const auto number = [&](std::string_view key) { return words.contains(key) ? to_real(words[key]) : std::nullopt; };
  const auto count = [&](std::string_view key) { return convert<Index>(number(key).value_or(1)); };
  found.imagej = true;
  add_axis(found.stack, 'T', count("frames"));
  add_axis(found.stack, 'Z', count("slices"));
  add_axis(found.stack, 'C', count("channels"));
  if (number("images") && count_of(found.stack.extents) != number("images"))
    add_axis(found.stack = {}, 'Z', count("images"));

  // Its calibration functions 0 to 3 are polynomials of the first to the fourth degree.
  constexpr double kNoFunction = 20;
  if (const auto function = number("cf"); function >= 0 && function <= 3) {
    std::vector<double>& polynomial = found.calibration.polynomials.emplace_back();
    for (int power = 0; power <= *function + 1; ++power)
      polynomial.push_back(number(fmt::format("c{}", power)).value_or(0));
  } else if (function && function != kNoFunction && !reading.settings.stored) {
    file.reject(
        "has an ImageJ calibration that is no polynomial, which gpukit cannot apply. --stored gives the bare values.");
  }
  const std::map<std::string_view, double> millimetres{{"nm", 1e-6},      {"um", 1e-3},       {"micron", 1e-3},
                                                       {"microns", 1e-3}, {"\\u00B5m", 1e-3}, {"\u00b5m", 1e-3},
                                                       {"mm", 1},         {"cm", 10},         {"inch", 25.4}};
  if (words.contains("unit") && millimetres.contains(words["unit"]))
    found.inches_a_unit = millimetres.at(words["unit"]) / 25.4;
  for (const std::string_view key : {"spacing", "finterval", "cf", "xorigin"}) {
    if (words.contains(key)) reading.leave_out("its ImageJ calibration");
  }
}

// The shape in tifffile's description has the page's own axes last, with planes of colour before the rows.
void read_shape(std::string_view description, const Spec& page, Declarations& found) {
  Shape extents;
  for (const std::string_view extent : split(split(description, "[]")[1], ","))
    extents.push_back(std::clamp<Index>(to_index(extent).value_or(0), 0, INT32_MAX));
  double samples = 1;
  for (; !extents.empty() && samples < static_cast<double>(page.stored()); extents.pop_back())
    samples *= static_cast<double>(extents.back());
  if (samples != static_cast<double>(page.stored())) return;
  for (const Index extent : extents) add_axis(found.stack, kUnnamedAxis, extent);
  found.stack.on_request = true;
}

// OME's elements may have a prefix.
std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& child : parent.children()) {
    if (split(child.name(), ":").back() == name) found.push_back(child);
  }
  return found;
}

pugi::xml_node child(const pugi::xml_node& parent, std::string_view name) {
  const auto all = children(parent, name);
  return all.empty() ? pugi::xml_node() : all[0];
}

// A file of a set may leave the description to another: a TIFF or plain XML, in the same folder.
std::string description_in(const std::string& name, const InputFile& file, const Reading& reading) {
  const std::filesystem::path path =
      std::filesystem::path(file.path()).replace_filename(std::filesystem::path(name).filename());
  if (file.path().empty() || !std::filesystem::is_regular_file(path)) {
    if (!reading.part.empty()) return "";
    fail(ErrorKind::kFile, "{0} is one of a set of files, but {1} is not beside it. {0}:0 reads its own first page.",
         file.name(), excerpt(name));
  }
  InputFile other(path, reading.job, reading.settings.limit, {});
  return other.head(2) == "II" || other.head(2) == "MM" ? TiffDirectories(other).text(0, TIFFTAG_IMAGEDESCRIPTION)
                                                        : std::string(other.contents());
}

void read_ome(const std::string& description, Index samples, Declarations& found, const InputFile& file,
              const Reading& reading) {
  reading.leave_out("its OME description");
  pugi::xml_document xml;
  xml.load_string(description.c_str());
  const std::string own = child(xml, "OME").attribute("UUID").value();
  if (const pugi::xml_node elsewhere = child(child(xml, "OME"), "BinaryOnly"))
    xml.load_string(description_in(elsewhere.attribute("MetadataFile").value(), file, reading).c_str());
  const auto file_of = [&](const pugi::xml_node& data) -> std::string {
    const pugi::xml_node uuid = child(data, "UUID");
    return !own.empty() && uuid.child_value() == own
               ? ""
               : std::filesystem::path(uuid.attribute("FileName").value()).filename();
  };
  std::vector<pugi::xml_node> series;  // those with a plane in this file
  for (const pugi::xml_node& image : children(child(xml, "OME"), "Image")) {
    const auto places = children(child(image, "Pixels"), "TiffData");
    const auto is_here = [&](const pugi::xml_node& data) {
      return file_of(data).empty() || file.name().ends_with(file_of(data));
    };
    if (places.empty() || std::ranges::any_of(places, is_here)) series.push_back(child(image, "Pixels"));
  }
  if (series.empty()) return;
  if (series.size() > 1 && reading.part.empty())
    reading.note(file, fmt::format("read the first of its {} series. The others' pages can be picked by number.",
                                   series.size()));

  // The order names the fastest axis first. Samples of a pixel count as channels.
  const std::string order = series[0].attribute("DimensionOrder").value();
  for (size_t axis = std::min<size_t>(order.size(), 5); axis-- > 2;) {
    if (std::string_view("TZC").find(order[axis]) == std::string_view::npos) return;
    add_axis(found.stack, order[axis],
             series[0].attribute(fmt::format("Size{}", order[axis]).c_str()).as_llong(1) /
                 (order[axis] == 'C' ? samples : 1));
  }
  if (count_of(found.stack.extents) > kMostPlanes) file.reject("declares more planes than an OME-TIFF file can have.");
  const Index total = element_count(found.stack.extents);
  Index assigned = 0;
  for (const pugi::xml_node& data : children(series[0], "TiffData")) {
    found.stack.planes.resize(static_cast<size_t>(total));
    Index first = 0;
    for (size_t axis = 0; axis < found.stack.dims.size(); ++axis)
      first = first * found.stack.extents[axis] +
              std::clamp<Index>(data.attribute(fmt::format("First{}", found.stack.dims[axis]).c_str()).as_llong(), 0,
                                kMostPlanes);
    const Index page = data.attribute("IFD").as_int();
    const Index count = data.attribute("PlaneCount")
                            .as_llong(data.attribute("NumPlanes").as_llong(data.attribute("IFD").empty() ? total : 1));
    for (Index i = 0; i < count && first + i < total && assigned++ < 2 * total; ++i)
      found.stack.planes[first + i] = {file_of(data), page + i};
  }
}

void read_gdal(const TiffDirectories& directories, Index samples, Calibration& found) {
  found.no_data = to_real(trim(directories.text(0, kGdalNoDataTag)));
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

// ImageJ stores signed 16-bit values so.
bool only_changes_sign(const Calibration& calibration, DType stored) {
  return stored == DType::kUint16 && !calibration.no_data &&
         calibration.polynomials == std::vector<std::vector<double>>{{-32768, 1}};
}

}  // namespace

bool is_geographic(const TiffDirectories& directories) {
  return std::ranges::any_of(std::array{kGeoKeysTag, kGeoScaleTag, kGeoTransformTag, kGdalMetadataTag, kGdalNoDataTag},
                             [&](int tag) { return directories.tag(0, tag).count > 0; });
}

Declarations read_declarations(const TiffDirectories& directories, const Spec& page, const InputFile& file,
                               const Reading& reading) {
  const std::string description = directories.text(0, TIFFTAG_IMAGEDESCRIPTION);
  const Index samples = page.rank() == 3 ? page.shape[2] : 1;
  const auto has = [&](int tag) { return directories.tag(0, tag).count > 0; };
  Declarations found;
  if (const TiffDirectories::Tag planes = directories.tag(0, kMetaMorphPlanesTag); planes.count > 0) {
    const bool spaced =
        file.text(directories.offset_at(planes.place), 4) != std::string(4, '\0');  // the first plane's depth
    add_axis(found.stack, spaced ? 'Z' : 'T', planes.count);
    reading.leave_out("its MetaMorph description");
  } else if (description.find("OME>") != std::string::npos) {
    read_ome(description, samples, found, file, reading);
  } else if (description.starts_with("ImageJ=")) {
    read_imagej(description, found, file, reading);
  } else if (description.starts_with(R"({"shape": [)")) {
    read_shape(description, page, found);
  } else if (!description.empty()) {
    reading.leave_out("its description");
  }
  if (count_of(found.stack.extents) > kMostPlanes) found.stack = {};
  found.geographic = is_geographic(directories);
  if (found.geographic) read_gdal(directories, samples, found.calibration);
  if (has(kGeoKeysTag) || has(kGeoScaleTag) || has(kGeoTransformTag) || has(kGdalMetadataTag))
    reading.leave_out("its place on the map");
  if (has(TIFFTAG_EXIFIFD) || has(TIFFTAG_XMLPACKET) || has(TIFFTAG_SUBIFD) || has(kImageJExtrasTag))
    reading.leave_out("its further tags and pictures");
  if (reading.settings.stored && (found.calibration.no_data || !found.calibration.polynomials.empty()))
    reading.leave_out("its scaling or no-data value");
  if (reading.settings.stored || is_complex(page.dtype)) found.calibration = {};
  return found;
}

DType calibrated_type(const Calibration& calibration, DType stored) {
  if (only_changes_sign(calibration, stored)) return DType::kInt16;
  if (calibration.polynomials.empty() && !calibration.no_data) return stored;
  return promote_to_floating(stored, stored);
}

Array calibrated(Array stored, const Calibration& calibration, Index channels, const Workspace& host) {
  if (calibration.polynomials.empty() && !calibration.no_data) return stored;
  const DType dtype = calibrated_type(calibration, stored.dtype());
  Array result = host.allocate(stored.spec.with(dtype));
  // The marker's text has more digits than a float holds, and is often the lowest float rounded outwards.
  const double given = calibration.no_data.value_or(NAN);
  const double marker = stored.dtype() == DType::kFloat32 && std::isfinite(given)
                            ? static_cast<float>(std::clamp<double>(given, -kHighest<float>, kHighest<float>))
                            : given;
  const Workers alone = host.workers.with_threads(1);
  host.workers.for_ranges(stored.spec.stored(), kGrain, [&](Index begin, Index end) {
    std::vector<double> values(static_cast<size_t>(end - begin));
    cast_values(
        {stored.data() + begin * size_of(stored.dtype()), stored.dtype(), values.data(), DType::kFloat64, end - begin},
        alone);
    for (Index i = begin; double& value : values) {
      if (value == marker) value = NAN;
      if (calibration.polynomials.empty()) continue;
      const std::vector<double>& polynomial = calibration.polynomials[i++ % channels % calibration.polynomials.size()];
      double sum = polynomial.back();
      for (size_t power = polynomial.size() - 1; power-- > 0;) sum = sum * value + polynomial[power];
      value = sum;
    }
    cast_values({values.data(), DType::kFloat64, result.data() + begin * size_of(dtype), dtype, end - begin}, alone);
  });
  return result;
}

}  // namespace gpukit::io
