// What the readers and writers of scientific formats share about axes and headers.
#pragma once

#include "lib/core/file_header.hpp"
#include "lib/io/array_writer.hpp"

namespace gpukit::io {

inline void attach_header(Spec& spec, std::shared_ptr<const FileHeader> header) {
  spec.metadata.geometry.placement = Placement::of(std::move(header), spec.rank());
}

// Null unless the array came from a file with that kind of header.
template <class Header>
const Header* header_of(const Spec& spec) {
  return dynamic_cast<const Header*>(spec.metadata.geometry.placement.header.get());
}

// Takes the letters only if they say enough: all axes have one, or the last make a picture.
void set_letters(Spec& spec, const std::string& dims);

// For a name such as "z", "time" or "lat". kUnnamedAxis if it says nothing.
char letter_for(std::string_view axis_name);

// One for each axis. An array of two or three axes that has spacings but no letters counts as YX or ZYX.
std::string letters_of(const Spec& spec);

// "um" for "micrometer", "micron" and the like, "s" for "second"; and the first of those long names again.
std::string short_unit(std::string_view name);
std::string long_unit(const std::string& unit);

// In another unit. Unknown if it does not convert.
AxisScale in_unit(const AxisScale& scale, const std::string& unit);

// Those of the header for the channels along an axis of the result; empty if it has none for them.
std::vector<std::string> channel_names(const Spec& spec, size_t axis);

// Says what of an array's place a format has no room for. `coordinates_title` is of those that it does hold.
void note_lost_geometry(const Spec& spec, std::string_view coordinates_title, bool keeps_spacing,
                        const std::string& file_name, std::string_view format, Log& log);

// For a writer that finds its own kind of coordinates lost on the way.
void note_lost_coordinates(const Beginning& beginning);

}  // namespace gpukit::io
