#pragma once

#include "lib/ops/kernel/configuration.hpp"

namespace gpukit::kernel {

// A kernel with all that it is to run on.
struct Task {
  Source* source;
  std::vector<Argument> arguments;
  std::vector<Configuration> configurations;
  bool tune;
};

// For a build with CUDA. The task must outlive the step.
Step prepare_task(const Task& task, const Workspace& workspace);

}  // namespace gpukit::kernel
