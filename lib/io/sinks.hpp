#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/io/tone.hpp"

namespace gpukit::io {

enum class Format : std::uint8_t { kNpy, kMatrixMarket, kCsv, kTsv, kText, kPng, kJpeg, kBmp };

// By the names of --format, which are also the extensions.
const Choices<Format>& format_choices();

struct OutputSettings {
  std::optional<Format> format;
  Tone tone;
  Index quality = 90;
};

// Refuses a name from which no format follows, and settings that the format has no use for.
Format choose_format(const std::string& path, const OutputSettings& settings);

std::unique_ptr<Sink> open_sink(const std::string& path, const OutputSettings& settings, Job& job);

// Prints the result on the job's standard output.
std::unique_ptr<Sink> open_printer(Job& job);

}  // namespace gpukit::io
