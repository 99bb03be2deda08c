// Reports as they are printed.
#pragma once

#include "cmd/session.hpp"
#include "lib/front/json_report.hpp"

namespace gpukit {

Facts facts_from(const Json& json);  // of all but Rows and lists of reals
void print_report(Session& session, const Json& json);

std::string to_text(const Fact& fact);
std::string to_text(const Facts& facts);       // a line each
std::string to_table(const Records& records);  // under a line of their names
std::string timing_text(const Report& report);

// Cells are quoted where they need it.
std::string csv_row(const std::vector<std::string>& cells);

}  // namespace gpukit
