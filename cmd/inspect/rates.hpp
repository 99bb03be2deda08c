// bandwidth's measurements, from their rows in its report, in the other forms.
#pragma once

#include "cmd/reports.hpp"

namespace gpukit {

std::string rate_heading();
std::string rate_line(const Json& row);
std::string peer_matrix(const Json& rows);  // at the largest size; empty if no peers were measured
std::string rates_csv(const Json& rows);
std::string rates_plot(const Json& rows);

}  // namespace gpukit
