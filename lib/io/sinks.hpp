#pragma once

#include "lib/io/format_choice.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

// Refuses a --rate that contradicts the array's own.
void require_same_rate(const Spec& spec, double given, const std::string& name);

// What a sink for this file would need. It opens nothing.
Sink::Needs needs_of(const std::string& path, const OutputSettings& settings);

// It takes as many arrays as there are `names`. An empty name leaves the choice to the format.
std::unique_ptr<Sink> open_sink(const std::string& word, const OutputSettings& settings, Job& job,
                                std::vector<std::string> names = {""});

// Prints the result on the job's standard output.
std::unique_ptr<Sink> open_printer(Job& job);

}  // namespace gpukit::io
