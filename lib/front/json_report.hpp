// Reports as JSON.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>

#include "lib/engine/report.hpp"

namespace gpukit {

using Json = nlohmann::ordered_json;

// {"schema": 1, "command": ...}
Json start_report(std::string_view command);

// The stage that stands for a chain: its last that computes.
const StageReport& main_stage(const Report& report);

// Their names and seconds.
std::array<std::pair<const char*, double>, 7> phases_of(const Report& report);

Json timing_json(const Report& report);
Json to_json(const Facts& facts);
Json to_json(const Error& error);
// `paths` has one for each of the job's outputs; an empty one for what went to no file.
Json to_json(const Report& report, const std::vector<std::string>& paths, const std::vector<std::string>& notes);

// On one line. Bytes that are not UTF-8 are replaced.
std::string json_line(const Json& json);

}  // namespace gpukit
