// Which input an output was made from. A batch marks each output with that, in an extended attribute, so that a later
// run can tell its own work from a file that merely has the same name.
#pragma once

#include "cmd/batch/listing.hpp"

namespace gpukit::batch {

constexpr const char* kProvenanceAttribute = "user.gpukit.input";

// A checksum of the input's name below its folder, so that no path is given away and the folder may move.
std::string provenance_of(const Listed& input);

// False too where the file system keeps no such attributes.
bool was_made_from(const std::string& output, const Listed& input, const Job& job);

}  // namespace gpukit::batch
