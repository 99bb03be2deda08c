#include "lib/io/pictures/camera.hpp"

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

// A property's name without its prefix, which each writer may choose.
std::string local_name(std::string_view name) { return lower_case(name.substr(name.find(':') + 1)); }

// The picture's sizes and turn, regions within it, previews of it, and the attachments of a phone's file.
bool is_outdated(const std::string& name) {
  constexpr std::array kNames{"orientation",     "imagewidth",     "imagelength", "pixelxdimension",
                              "pixelydimension", "xresolution",    "yresolution", "thumbnails",
                              "regions",         "hasextendedxmp", "directory",   "data"};
  return std::ranges::count(kNames, name) > 0 || name.starts_with("motionphoto") || name.starts_with("microvideo");
}

// By the schemas of EXIF, IPTC, Photoshop and drones. DJI spells it "longtitude".
bool tells_place(const std::string& name) {
  constexpr std::array kParts{"gps", "latitude", "longitude", "longtitude", "altitude", "location", "country", "geo"};
  return std::ranges::any_of(kParts, [&](std::string_view part) { return contains(name, part); }) ||
         name.ends_with("city") || name.ends_with("state") || name.ends_with("lat") || name.ends_with("lon");
}

// A property may be an element or an attribute. The walk keeps its own list, since a file chooses the depth.
void remove_properties(const pugi::xml_node& root, bool keeps_place) {
  const auto goes = [&](std::string_view name) {
    const std::string own = local_name(name);
    return !name.starts_with("xmlns") && (is_outdated(own) || (!keeps_place && tells_place(own)));
  };
  for (std::vector<pugi::xml_node> waiting{root}; !waiting.empty();) {
    pugi::xml_node node = waiting.back();
    waiting.pop_back();
    for (pugi::xml_attribute next = node.first_attribute(); !next.empty();) {
      const pugi::xml_attribute attribute = std::exchange(next, next.next_attribute());
      if (goes(attribute.name())) node.remove_attribute(attribute);
    }
    for (pugi::xml_node next = node.first_child(); !next.empty();) {
      const pugi::xml_node child = std::exchange(next, next.next_sibling());
      if (child.type() != pugi::node_element) continue;
      goes(child.name()) ? void(node.remove_child(child)) : waiting.push_back(child);
    }
  }
}

// Empty if it is not XML.
std::string lasting_xmp(std::string_view xmp, bool keeps_place) {
  xmp = xmp.substr(0, xmp.rfind('>') + 1);  // padding may follow
  pugi::xml_document document;
  if (!document.load_buffer(xmp.data(), xmp.size(), pugi::parse_default | pugi::parse_pi)) return "";
  remove_properties(document, keeps_place);
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str();
}

}  // namespace

std::shared_ptr<const CameraData> camera_data(const Exif& facts, std::string_view exif, std::string_view xmp,
                                              const InputFile& file, const Reading& reading) {
  const std::optional<MetadataRule> rule = reading.settings.metadata;
  if (!rule && (facts.describes_shot || !xmp.empty()))
    reading.leave_out("its EXIF or XMP data (--metadata says whether to keep that)");
  if (!rule || rule == MetadataRule::kNone || (exif.empty() && xmp.empty())) return nullptr;
  const bool keeps_place = rule == MetadataRule::kKeep;
  CameraData data{exif.empty() ? "" : lasting_exif(exif, keeps_place), lasting_xmp(xmp, keeps_place)};
  if (data.xmp.empty() && !xmp.empty()) reading.note(file, "its XMP data are damaged, and were left out.");
  return std::make_shared<CameraData>(std::move(data));
}

}  // namespace gpukit::io
