#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/io/settings.hpp"

namespace gpukit::io {

// By the names of --format, which are also the extensions.
const Choices<const Format*>& format_choices();

// Refuses a name from which no format follows, and settings that the format has no use for.
const Format& choose_format(const std::string& path, const OutputSettings& settings);

std::unique_ptr<Sink> open_sink(const std::string& path, const OutputSettings& settings, Job& job);

// Prints the result on the job's standard output.
std::unique_ptr<Sink> open_printer(Job& job);

}  // namespace gpukit::io
