// The ways to build and launch a kernel that the options ask for.
#pragma once

#include "lib/cuda/module.hpp"
#include "lib/ops/kernel/source.hpp"

namespace gpukit::kernel {

// As typed.
struct LaunchOptions {
  std::vector<std::string> defines;
  std::string grid;
  std::string block;
  std::string shared;
  bool tune = false;
};

struct Configuration {
  Defines defines;
  std::optional<cuda::Extents> grid;
  std::optional<cuda::Extents> block;
  Index shared_bytes = 0;
  std::string swept;  // the defines that differ between configurations, as NAME=VALUE
};

constexpr size_t kMostConfigurations = 512;

// One, unless they are tuned.
std::vector<Configuration> configurations_of(const LaunchOptions& options);

// A thread for each element, or for each row, column and so on if the block or the kernel's grid has several axes.
cuda::Extents grid_covering(const Shape& shape, const cuda::Extents& block, size_t grid_rank);

std::string describe_extents(const cuda::Extents& extents);

}  // namespace gpukit::kernel
