#include "lib/ops/kernel/configuration.hpp"

#include <algorithm>
#include <set>

#include "lib/expr/syntax.hpp"

namespace gpukit::kernel {
namespace {

// The name of a define stands for its value.
std::string value_of(std::string_view word, const Defines& defines) {
  const auto found = std::ranges::find(defines, word, &Defines::value_type::first);
  return found == defines.end() ? std::string(word) : found->second;
}

cuda::Extents parse_extents(std::string_view option, std::string_view text, const Defines& defines,
                            const cuda::Extents& most) {
  cuda::Extents extents{1, 1, 1};
  try {
    const auto parts = split(text, "x,");
    if (parts.size() > extents.size()) refuse("there are at most three extents");
    for (size_t i = 0; i < parts.size(); ++i) extents.at(i) = parse_index(value_of(parts[i], defines), 1, most.at(i));
  } catch (const Error& error) {
    refuse("{} {}: {}.", option, text, error.what());
  }
  return extents;
}

// A product, such as 4*TILE*TILE or 16K.
Index parse_shared(std::string_view text, const Defines& defines) {
  double bytes = 1;
  for (const std::string_view factor : split(text, "*")) {
    const std::string value = value_of(factor, defines);
    try {
      bytes *= value == "0" ? 0 : static_cast<double>(parse_bytes(value));
    } catch (const Error& error) {
      refuse("--shared: {}.", error.what());
    }
  }
  return static_cast<Index>(std::min(bytes, 0x1p40));
}

std::vector<Configuration> combinations_of_defines(const LaunchOptions& options) {
  std::vector<Configuration> all(1);
  std::set<std::string> names;
  for (const std::string& define : options.defines) {
    const size_t equals = define.find('=');
    const std::string name = define.substr(0, equals);
    if (!expr::is_name(name)) refuse("-D {} is not NAME or NAME=VALUE.", define);
    if (!names.insert(name).second)
      refuse("-D {0} is given twice. To try several values, write --tune -D {0}=1,2,3.", name);
    const std::string text = equals == std::string::npos ? "1" : define.substr(equals + 1);
    const auto values = options.tune ? split(text, ",") : std::vector<std::string_view>{text};
    if (all.size() * values.size() > kMostConfigurations)
      refuse("--tune tries at most {} configurations.", kMostConfigurations);
    std::vector<Configuration> more;
    for (const Configuration& base : all) {
      for (const std::string_view value : values) {
        Configuration& next = more.emplace_back(base);
        next.defines.emplace_back(name, value);
        if (values.size() > 1) next.swept += fmt::format("{}{}={}", next.swept.empty() ? "" : " ", name, value);
      }
    }
    all = std::move(more);
  }
  return all;
}

}  // namespace

std::vector<Configuration> configurations_of(const LaunchOptions& options) {
  constexpr Index kMostThreads = 1024;
  const auto blocks =
      !options.tune ? std::vector<std::string_view>{options.block}
                    : split(options.block.empty() ? "32,64,128,256,512,1024" : std::string_view(options.block), ",");
  if (std::set(blocks.begin(), blocks.end()).size() < blocks.size())
    refuse("with --tune, commas part the blocks to try. Write one of two dimensions as 16x16.");
  std::vector<Configuration> all;
  for (const Configuration& base : combinations_of_defines(options)) {
    for (const std::string_view block : blocks) {
      Configuration& next = all.emplace_back(base);
      if (!block.empty()) next.block = parse_extents("--block", block, base.defines, {kMostThreads, kMostThreads, 64});
      if (!options.grid.empty())
        next.grid = parse_extents("--grid", options.grid, base.defines, {INT32_MAX, UINT16_MAX, UINT16_MAX});
      if (!options.shared.empty()) next.shared_bytes = parse_shared(options.shared, base.defines);
      if (!options.tune && next.block && cuda::Geometry{.block = *next.block}.threads() > kMostThreads)
        refuse("--block {} has more than the {} threads that a block can have.", block, kMostThreads);
    }
  }
  if (all.size() > kMostConfigurations)
    refuse("--tune tries at most {} configurations, and these are {}.", kMostConfigurations, all.size());
  return all;
}

cuda::Extents grid_covering(const Shape& shape, const cuda::Extents& block, size_t grid_rank) {
  const size_t rank = std::max<size_t>(block[2] > 1 ? 3 : block[1] > 1 ? 2 : 1, std::min(grid_rank, shape.size()));
  if (rank > 1 && shape.size() < rank)
    refuse("the block is {}, but the array that the grid covers is {}. Give --grid.", describe_extents(block),
           gpukit::describe(shape));
  cuda::Extents grid{1, 1, 1};
  for (size_t i = 0; i < rank; ++i)
    grid.at(i) = std::max<Index>(1, divide_up(rank == 1 ? element_count(shape) : shape[rank - 1 - i], block.at(i)));
  if (grid[0] > INT32_MAX || std::max(grid[1], grid[2]) > UINT16_MAX)
    refuse("it takes a grid of {} to cover {}, which is past CUDA's limits. Give --grid.", describe_extents(grid),
           gpukit::describe(shape));
  return grid;
}

std::string describe_extents(const cuda::Extents& extents) {
  const auto& [x, y, z] = extents;
  return z > 1 ? fmt::format("{}x{}x{}", x, y, z) : y > 1 ? fmt::format("{}x{}", x, y) : std::to_string(x);
}

}  // namespace gpukit::kernel
