// From a result to what a picture format can hold. docs/formats.md gives the rules.
#pragma once

#include "lib/io/format.hpp"

namespace gpukit::io {

// `name` is the file's.
void accept_picture(const Spec& spec, const Format& format, const Tone& tone, const std::string& name);

// H x W x channels, or pages x H x W x channels for a stack. It may refer to the array. Whatever is lost gets a note.
Toned fit_picture(const Array& array, const Format& format, const OutputSettings& settings, const std::string& name,
                  const Workspace& host);

// For a format of pages that takes any values: the array as it is written, and how many of its axes count the pages.
// Empty unless its values go into the file as they are, without a look at all of them.
std::optional<std::pair<Spec, size_t>> as_pages(Spec spec, const Tone& tone);

// The same as fit_picture() on a card that has a Codec. Empty where something would be lost, or needs the host.
std::optional<Toned> fit_picture_on_card(const Array& array, const Format& format, const Tone& tone,
                                         const Workspace& workspace);

}  // namespace gpukit::io
