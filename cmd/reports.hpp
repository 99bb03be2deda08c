// Reports as JSON and as text.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cmd/session.hpp"
#include "lib/engine/report.hpp"

namespace gpukit {

using Json = nlohmann::ordered_json;

// {"schema": 1, "command": ...}
Json start_report(std::string_view command);

// The stage that stands for a chain: its last that computes.
const StageReport& main_stage(const Report& report);

Json timing_json(const Report& report);
Json to_json(const Facts& facts);
Facts facts_from(const Json& json);  // of all but Rows and lists of reals
Json to_json(const Error& error);
// `paths` has one for each of the job's outputs; an empty one for what went to no file.
Json to_json(const Report& report, const std::vector<std::string>& paths, const std::vector<std::string>& notes);

// On one line. Bytes that are not UTF-8 are replaced.
std::string json_line(const Json& json);
void print_report(Session& session, const Json& json);

std::string to_text(const Fact& fact);
std::string to_text(const Facts& facts);       // a line each
std::string to_table(const Records& records);  // under a line of their names
std::string timing_text(const Report& report);

// Cells are quoted where they need it.
std::string csv_row(const std::vector<std::string>& cells);

}  // namespace gpukit
