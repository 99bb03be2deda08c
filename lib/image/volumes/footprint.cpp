#include "lib/image/volumes/footprint.hpp"

#include <algorithm>
#include <cmath>

namespace gpukit {
namespace {

constexpr double kRimTolerance =
    1e-12;  // an element on a ball's very rim belongs to it, however the radius was rounded

}  // namespace

std::vector<Footprint::Row> Footprint::rows() const {
  const auto squared_share = [this](size_t axis, Index offset) {
    return offset == 0 ? 0 : std::pow(static_cast<double>(offset) / (*radii)[axis], 2);
  };
  std::vector<Row> found;
  for (Index z = -before.z; z < size.z - before.z; ++z) {
    for (Index y = -before.y; y < size.y - before.y; ++y) {
      if (!radii) {
        found.push_back({{z, y, -before.x}, size.x});
      } else if (const double rest = 1 + kRimTolerance - squared_share(0, z) - squared_share(1, y); rest >= 0) {
        const Index reach = std::min(static_cast<Index>((*radii)[2] * std::sqrt(rest)), before.x);
        found.push_back({{z, y, -reach}, 2 * reach + 1});
      }
    }
  }
  return found;
}

std::vector<Zyx> Footprint::offsets() const {
  std::vector<Zyx> found;
  for (const Row& row : rows()) {
    for (Index x = 0; x < row.length; ++x) found.push_back({row.first.z, row.first.y, row.first.x + x});
  }
  return found;
}

Index Footprint::count() const {
  Index elements = 0;
  for (const Row& row : rows()) elements += row.length;
  return elements;
}

Footprint Footprint::mirrored() const {
  return {size, {size.z - 1 - before.z, size.y - 1 - before.y, size.x - 1 - before.x}, radii};
}

void FootprintOptions::declare(Options& options) {
  options.value(
      "--size", "N[,N...]", sizes_, parse_lengths,
      "Use a box with this side, or with a side for each axis. Give it in elements, or with a unit such as 2um.");
  options.value("--radius", "R[,R...]", radii_, parse_lengths,
                "Use a disc or a ball: all elements at most this far away. Give it in elements, or with a unit.");
}

void FootprintOptions::require_one() const {
  if (sizes_.empty() == radii_.empty()) refuse("give one of --size and --radius.");
}

Footprint FootprintOptions::for_input(const Spec& input, const Space& space) const {
  const bool ball = !radii_.empty();
  const std::string_view option = ball ? "--radius" : "--size";
  const std::vector<Length>& lengths = ball ? radii_ : sizes_;
  if (lengths.size() > 1 && lengths.size() != space.axes.size())
    refuse("{} has {} values for {}. Give one, or one for each.", option, lengths.size(),
           counted(space.axes.size(), "axis", "axes"));
  Footprint footprint;
  if (ball) footprint.radii.emplace();
  for (size_t i = 0; i < space.axes.size(); ++i) {
    const Length& length = lengths[i % lengths.size()];
    double elements = 0;
    try {
      elements = in_elements(length, input, space.as_given[i]);
    } catch (const Error& error) {
      refuse("{}: {}.", option, error.what());
    }
    if (!ball && elements > 0 && !length.unit.empty() && length.unit != "px")
      elements = std::max(std::rint(elements), 1.0);
    constexpr double kLongest = 1e6;
    if (elements < (ball ? 0 : 1) || elements > kLongest || (!ball && elements != std::rint(elements))) {
      refuse("{} comes to {} elements, but must be {} to {}.", option, elements,
             ball ? "from 0" : "a whole number from 1", kLongest);
    }
    const size_t axis = space.kernel_axis(std::ranges::find(space.axes, space.as_given[i]) - space.axes.begin());
    if (ball) (*footprint.radii)[axis] = elements;
    footprint.size[axis] =
        ball ? 2 * static_cast<Index>(elements * (1 + kRimTolerance / 2)) + 1 : static_cast<Index>(elements);
    footprint.before[axis] = footprint.size[axis] / 2;
  }
  return footprint;
}

void require_listable(const Footprint& footprint) {
  constexpr double kMost = 1 << 22;
  const Zyx size = footprint.size;
  if (static_cast<double>(size.z * size.y) * static_cast<double>(size.x) > kMost) {
    refuse(
        "the window spans {} x {} x {} elements, but may span {} at most. Use a smaller one, after resize if need be.",
        size.z, size.y, size.x, kMost);
  }
}

}  // namespace gpukit
