// Which format an output gets, and which settings apply to it.
#pragma once

#include "lib/io/settings.hpp"

namespace gpukit::io {

// By the names of --format, which are also the extensions.
const Choices<const Format*>& format_choices();

// An output's word as the file, and the part of that which is to be written: out.h5:/run/a. The second is empty if it
// names none.
std::pair<std::string, std::string> split_output(const std::string& word);

// What two outputs must not share: the file, or the array's folder within a store.
std::string place_of_output(const std::string& word);

// Refuses a name from which no format follows, and settings that the format has no use for.
const Format& choose_format(const std::string& word, const OutputSettings& settings);

// Whether the file's format takes several results at once.
bool holds_several(const std::string& word, const OutputSettings& settings);

// For one of several outputs: the settings less those that its format has no use for.
OutputSettings settings_that_apply(const std::string& word, OutputSettings settings);

}  // namespace gpukit::io
