#pragma once

#include "lib/io/settings.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

// By the names of --format, which are also the extensions.
const Choices<const Format*>& format_choices();

// Refuses a name from which no format follows, and settings that the format has no use for.
const Format& choose_format(const std::string& path, const OutputSettings& settings);

// Whether the file's format holds more than one array.
bool holds_several(const std::string& path, const OutputSettings& settings);

// For one of several outputs: the settings less those that its format has no use for.
OutputSettings settings_that_apply(const std::string& path, OutputSettings settings);

// What a sink for this file would need. It opens nothing.
Sink::Needs needs_of(const std::string& path, const OutputSettings& settings);

// It takes as many arrays as there are `names`. An empty name leaves the choice to the format.
std::unique_ptr<Sink> open_sink(const std::string& path, const OutputSettings& settings, Job& job,
                                std::vector<std::string> names = {""});

// Prints the result on the job's standard output.
std::unique_ptr<Sink> open_printer(Job& job);

}  // namespace gpukit::io
