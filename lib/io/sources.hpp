#pragma once

#include "lib/io/settings.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

// These read --dims and --raw.
std::string parse_dims(const std::string& text);
void parse_raw(const std::string& text, InputSettings& settings);

// With what --dims and --spacing say of its axes, if they fit it.
Spec with_axes_given(Spec spec, const InputSettings& settings);

// FILE:PART as its two halves. A file that exists under the whole name has no part.
std::pair<std::string, std::string> split_part(const std::string& word, const Job& job);

// Whether the path is a folder that is read as one file.
bool is_store(const std::string& path, const Job& job);

// Recognises a file by its content, and reads as much as its Spec takes.
std::unique_ptr<Source> open_source(const std::string& word, const InputSettings& settings, Job& job,
                                    const Workspace& host);

}  // namespace gpukit::io
