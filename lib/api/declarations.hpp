// Options by the names that the library's callers use, and the list of them all.
#pragma once

#include "lib/front/job_options.hpp"

namespace gpukit::api {

// A flag has no value.
struct GivenOption {
  std::string name;
  std::optional<std::string> value;
};

// A new stage of the operation with these options. Its inputs and results are left to the caller.
Stage make_stage(const std::string& operation, const std::vector<GivenOption>& given);

void set_job_option(JobOptions& job, const GivenOption& given);

// For gpukit_operations().
std::string describe_operations();

}  // namespace gpukit::api
