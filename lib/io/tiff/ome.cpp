#include "lib/io/tiff/ome.hpp"

#include <tiff.h>

#include <algorithm>
#include <filesystem>
#include <pugixml.hpp>
#include <sstream>

namespace gpukit::io {
namespace {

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
  if (!reading.part.empty() &&
      !std::filesystem::is_regular_file(std::filesystem::path(file.path()).replace_filename(name)))
    return "";
  InputFile other = open_ome_sibling(name, file, reading);
  return other.head(2) == "II" || other.head(2) == "MM" ? TiffDirectories(other).text(0, TIFFTAG_IMAGEDESCRIPTION)
                                                        : std::string(other.contents());
}

// The first plane's position on the stage is the origin.
void read_ome_axes(const pugi::xml_node& pixels, Declarations& found) {
  const pugi::xml_node plane = child(pixels, "Plane");
  const bool is_first = plane.attribute("TheZ").as_int() == 0 && plane.attribute("TheT").as_int() == 0;
  const auto quantity = [](const pugi::xml_node& node, const std::string& name, const char* usual_unit) {
    const double value = to_real(trim(node.attribute(name.c_str()).value())).value_or(0);
    return AxisScale{std::isfinite(value) ? value : 0, 0,
                     short_unit(node.attribute((name + "Unit").c_str()).as_string(usual_unit))};
  };
  for (const char letter : {'X', 'Y', 'Z', 'T'}) {
    AxisScale scale = letter == 'T' ? quantity(pixels, "TimeIncrement", "s")
                                    : quantity(pixels, fmt::format("PhysicalSize{}", letter), "um");
    if (is_first) scale.origin = in_unit(quantity(plane, fmt::format("Position{}", letter), ""), scale.unit).spacing;
    if (scale.spacing > 0) found.scales[letter] = scale;
  }
  FileHeader& header = *(found.header = std::make_shared<FileHeader>());
  for (const pugi::xml_attribute& attribute : pixels.attributes()) {
    const std::string value = attribute.value();
    header.entries.emplace_back(attribute.name(), to_index(value)  ? Fact(*to_index(value))
                                                  : to_real(value) ? Fact(*to_real(value))
                                                                   : Fact(value));
  }
  for (const pugi::xml_node& channel : children(pixels, "Channel"))
    header.channel_names.emplace_back(channel.attribute("Name").value());
  if (std::ranges::all_of(header.channel_names, &std::string::empty)) header.channel_names.clear();
  if (!header.channel_names.empty()) header.entries.emplace_back("channels", header.channel_names);
}

// The letters of the leading axes. Those that have none take what is left of T, Z and C.
std::string ome_letters(const PageLayout& layout) {
  std::string letters = layout.letters();
  std::string spare = letters.size() > 2 ? "TZC" : "TZ";
  std::erase_if(spare, [&](char letter) { return letters.find(letter) != std::string::npos; });
  for (size_t axis = letters.size(); axis-- > 0 && !spare.empty();) {
    if (letters[axis] != kUnnamedAxis) continue;
    letters[axis] = spare.back();
    spare.pop_back();
  }
  return letters;
}

// Empty for a type that OME lacks.
std::string ome_type(DType dtype) {
  switch (dtype) {
    case DType::kBool: return "uint8";
    case DType::kFloat32: return "float";
    case DType::kFloat64: return "double";
    case DType::kComplex64: return "complex";
    case DType::kComplex128: return "double-complex";
    default: return is_floating(dtype) || size_of(dtype) == 8 ? "" : std::string(name_of(dtype));
  }
}

// OME takes only its own symbols, so any unit that it may lack is converted. Unknown if that cannot be done.
AxisScale in_ome_unit(const AxisScale& scale, bool time) {
  const std::string unit = short_unit(scale.unit);
  if (unit.empty() && !time) return {scale.spacing, scale.origin, "pixel"};
  if (time) return unit == "ms" ? scale : unit.empty() ? AxisScale{scale.spacing, 0, "s"} : in_unit(scale, "s");
  if (unit == "angstrom") return {scale.spacing, scale.origin, "Å"};
  return unit == "nm" || unit == "mm" || unit == "cm" || unit == "m" ? scale : in_unit(scale, "µm");
}

}  // namespace

InputFile open_ome_sibling(const std::string& name, const InputFile& file, const Reading& reading) {
  const std::filesystem::path given = std::filesystem::path(name).lexically_normal();
  if (given.is_absolute() || (!given.empty() && *given.begin() == ".."))
    fail(ErrorKind::kFile,
         "{0} has an OME reference to {1}, which leads outside its folder. {0}:0 reads its own first page.",
         file.name(), printable(name));
  const std::filesystem::path path = std::filesystem::path(file.path()).parent_path() / given;
  if (file.path().empty() || !std::filesystem::is_regular_file(path))
    fail(ErrorKind::kFile, "{0} is one of a set of files, but {1} is not beside it. {0}:0 reads its own first page.",
         file.name(), printable(name));
  return {path, reading.job, reading.settings.limit, {}};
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
    return !own.empty() && uuid.child_value() == own ? "" : uuid.attribute("FileName").value();
  };
  std::vector<pugi::xml_node> series;  // those with a plane in this file
  for (const pugi::xml_node& image : children(child(xml, "OME"), "Image")) {
    const auto places = children(child(image, "Pixels"), "TiffData");
    const auto is_here = [&](const pugi::xml_node& data) {
      return file_of(data).empty() || file.name().ends_with(std::filesystem::path(file_of(data)).filename().native());
    };
    const bool alone = children(child(xml, "OME"), "Image").size() == 1;
    if (places.empty() || alone || std::ranges::any_of(places, is_here)) series.push_back(child(image, "Pixels"));
  }
  if (series.empty()) return;
  if (series.size() > 1 && reading.part.empty())
    reading.note(file, fmt::format("read the first of its {} series. The others' pages can be picked by number.",
                                   series.size()));

  read_ome_axes(series[0], found);

  // The order names the fastest axis first. Samples of a pixel count as channels.
  const std::string order = series[0].attribute("DimensionOrder").value();
  for (size_t axis = std::min<size_t>(order.size(), 5); axis-- > 2;) {
    if (std::string_view("TZC").find(order[axis]) == std::string_view::npos) return;
    found.stack.add_axis(order[axis], series[0].attribute(fmt::format("Size{}", order[axis]).c_str()).as_llong(1) /
                                          (order[axis] == 'C' ? samples : 1));
  }
  if (found.stack.count() > DeclaredStack::kMostPlanes)
    file.reject("declares more planes than an OME-TIFF file can have.");
  const Index total = element_count(found.stack.extents);
  Index assigned = 0;
  for (const pugi::xml_node& data : children(series[0], "TiffData")) {
    found.stack.planes.resize(static_cast<size_t>(total));
    Index first = 0;
    for (size_t axis = 0; axis < found.stack.dims.size(); ++axis)
      first = first * found.stack.extents[axis] +
              std::clamp<Index>(data.attribute(fmt::format("First{}", found.stack.dims[axis]).c_str()).as_llong(), 0,
                                DeclaredStack::kMostPlanes);
    const Index page = data.attribute("IFD").as_int();
    const Index count = data.attribute("PlaneCount")
                            .as_llong(data.attribute("NumPlanes").as_llong(data.attribute("IFD").empty() ? total : 1));
    for (Index i = 0; i < count && first + i < total && assigned++ < 2 * total; ++i)
      found.stack.planes[first + i] = {file_of(data), page + i};
  }
}

void require_ome_axes(const PageLayout& layout, const std::string& file_name) {
  if (ome_letters(layout).find_first_not_of("TZC") != std::string::npos)
    refuse("the result is {}, but {} has only the axes T, Z and C before Y and X. Write a .zarr store.",
           describe(layout.spec.shape), file_name);
  if (ome_type(layout.spec.dtype).empty())
    refuse("the result is {}, which {} cannot hold. Add --dtype {}.", name_of(layout.spec.dtype), file_name,
           is_floating(layout.spec.dtype) ? "float32" : "int32");
}

std::string describe_for_ome(const PageLayout& layout, DType stored) {
  const std::string letters = ome_letters(layout);
  const auto extent_of = [&](char letter) {
    return letters.find(letter) < letters.size() ? layout.spec.shape[letters.find(letter)] : 1;
  };
  std::string order = "XY" + std::string(letters.rbegin(), letters.rend());
  for (const char letter : {'C', 'Z', 'T'}) order.append(order.find(letter) == std::string::npos ? 1 : 0, letter);

  pugi::xml_document xml;
  const auto add = [](pugi::xml_node node, const std::string& name, const auto& value) {
    node.append_attribute(name.c_str()) = printable(fmt::format("{}", value)).c_str();
  };
  const pugi::xml_node declaration = xml.append_child(pugi::node_declaration);
  add(declaration, "version", "1.0");
  add(declaration, "encoding", "UTF-8");
  pugi::xml_node root = xml.append_child("OME");
  add(root, "xmlns", "http://www.openmicroscopy.org/Schemas/OME/2016-06");
  add(root, "Creator", "gpukit");
  pugi::xml_node image = root.append_child("Image");
  add(image, "ID", "Image:0");
  pugi::xml_node pixels = image.append_child("Pixels");
  add(pixels, "ID", "Pixels:0");
  add(pixels, "DimensionOrder", order);
  add(pixels, "Type", ome_type(stored));
  add(pixels, "SizeX", layout.width());
  add(pixels, "SizeY", layout.height());
  for (const char letter : {'C', 'Z', 'T'})
    add(pixels, fmt::format("Size{}", letter), extent_of(letter) * (letter == 'C' ? layout.channels() : 1));
  add(pixels, "Interleaved", layout.channels() > 1);
  const std::vector<std::string> names = channel_names(layout.spec, letters.find('C'));
  for (Index number = 0; number < extent_of('C'); ++number) {
    const pugi::xml_node channel = pixels.append_child("Channel");
    add(channel, "ID", fmt::format("Channel:0:{}", number));
    add(channel, "SamplesPerPixel", layout.channels());
    if (!names.empty()) add(channel, "Name", names[number]);
  }
  add(pixels.append_child("TiffData"), "PlaneCount", layout.pages());
  pugi::xml_node plane;
  for (const char letter : {'X', 'Y', 'Z', 'T'}) {
    const AxisScale scale = in_ome_unit(layout.scale_of(letter), letter == 'T');
    if (scale.spacing == 0) continue;
    const std::string name = letter == 'T' ? "TimeIncrement" : fmt::format("PhysicalSize{}", letter);
    add(pixels, name, std::abs(scale.spacing));
    add(pixels, name + "Unit", scale.unit);
    if (letter == 'T' || scale.origin == 0) continue;
    if (!plane) {
      plane = pixels.append_child("Plane");
      for (const char* const index : {"TheZ", "TheT", "TheC"}) add(plane, index, 0);
    }
    add(plane, fmt::format("Position{}", letter), scale.origin);
    add(plane, fmt::format("Position{}Unit", letter), scale.unit);
  }
  std::ostringstream text;
  xml.save(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace gpukit::io
