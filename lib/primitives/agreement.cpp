#include "lib/primitives/agreement.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/file_header.hpp"

namespace gpukit {
namespace {

Index first_extent(const Spec& input) { return input.rank() > 0 ? input.shape[0] : 1; }

template <class Names>
Names in_sorted_order(Names names) {
  std::ranges::sort(names);
  return names;
}

void require_rates_in_groups(const Request& request, const auto& group_of) {
  const auto is_sound = [](const Spec& input) { return input.metadata.sample_rate > 0; };
  compare_inputs(request, is_sound, group_of, [&](size_t a, size_t b) {
    const double rate = request.inputs[a].metadata.sample_rate;
    const double other = request.inputs[b].metadata.sample_rate;
    if (rate != other)
      refuse("{} has a sample rate of {} Hz, but {} has {} Hz. Resample one of them first.", request.names[a], rate,
             request.names[b], other);
  });
}

}  // namespace

void require_common_rows(const Request& request) {
  const auto names_rows = [](const Spec& input) { return input.rank() > 0 && input.metadata.row_names; };
  compare_inputs(request, names_rows, first_extent, [&](size_t a, size_t b) {
    const auto& names = request.inputs[a].metadata.row_names->names;
    const auto& others = request.inputs[b].metadata.row_names->names;
    const auto [own, other] = std::ranges::mismatch(names, others);
    if (own != names.end() && other != others.end())
      refuse("{} has the row '{}' where {} has '{}'. Rows are matched by position, so put both in one order.",
             request.names[a], excerpt(*own), request.names[b], excerpt(*other));
  });
  const auto lost_rows = [](const Spec& input) { return input.rank() > 0 && !input.metadata.dropped_rows.empty(); };
  compare_inputs(request, lost_rows, first_extent, [&](size_t a, size_t b) {
    const Spec& one = request.inputs[a];
    const Spec& other = request.inputs[b];
    if (!(names_rows(one) && names_rows(other)) && one.metadata.dropped_rows != other.metadata.dropped_rows)
      refuse(
          "--missing drop has left different rows out of {} and {}. Join them in one file first, with concat --axis 1.",
          request.names[a], request.names[b]);
  });
}

void require_common_order(const Request& request, bool columns) {
  const auto any = [](const Spec&) { return true; };
  const auto letters = [](const Spec& input) { return in_sorted_order(input.metadata.dims); };
  compare_inputs(request, any, letters, [&](size_t a, size_t b) {
    const std::string& dims = request.inputs[a].metadata.dims;
    const std::string& others = request.inputs[b].metadata.dims;
    if (dims != others)
      refuse("the axes of {} are {}, but those of {} are {}. Put them in one order with transpose.", request.names[a],
             dims, request.names[b], others);
  });
  if (!columns) return;
  const auto names = [](const Spec& input) { return in_sorted_order(input.metadata.columns); };
  compare_inputs(request, any, names, [&](size_t a, size_t b) {
    if (request.inputs[a].metadata.columns != request.inputs[b].metadata.columns)
      refuse("{} and {} have their columns in different orders. Put them in one with --columns.", request.names[a],
             request.names[b]);
  });
}

void require_common_units(const Request& request) {
  require_rates_in_groups(request, first_extent);
  const auto is_dated = [](const Spec& input) { return !input.metadata.time_unit.empty(); };
  compare_inputs(request, is_dated, [&](size_t a, size_t b) {
    const std::string& unit = request.inputs[a].metadata.time_unit;
    const std::string& other = request.inputs[b].metadata.time_unit;
    if (unit != other)
      refuse("{} counts time in the unit '{}', but {} in '{}'. Save both in one unit, or add --stored for bare counts.",
             request.names[a], excerpt(unit), request.names[b], excerpt(other));
  });
  const auto is_measured = [](const Spec& input) { return !input.metadata.length_unit.empty(); };
  compare_inputs(request, is_measured, [&](size_t a, size_t b) {
    const std::string& unit = request.inputs[a].metadata.length_unit;
    const std::string& other = request.inputs[b].metadata.length_unit;
    if (unit_ratio(unit, other) != 1)
      refuse("{} is measured in {}, but {} in {}. State the spacing in one unit with --spacing.", request.names[a],
             excerpt(unit), request.names[b], excerpt(other));
  });
}

void require_common_rate(const Request& request) {
  require_rates_in_groups(request, [](const Spec&) { return 0; });
}

void require_common_grid(const Request& request) {
  const Geometry& one = request.inputs[0].metadata.geometry;
  const Geometry& other = request.inputs[1].metadata.geometry;
  const std::vector<size_t> axes = spatial_axes(request.inputs[0]);
  const std::vector<size_t> other_axes = spatial_axes(request.inputs[1]);
  if (axes.size() != other_axes.size()) return;
  // Other formats may have lost an origin or a direction on the way, so those count only within one kind of file.
  const auto kind_of_coordinates = [](const Placement& own) {
    const bool holds = own.header && std::ranges::none_of(own.first, [](double index) { return std::isnan(index); });
    return holds ? own.header->coordinates_title : "";
  };
  const std::string_view kind = kind_of_coordinates(one.placement);
  for (size_t i = 0; i < axes.size(); ++i) {
    const AxisScale a = one.scale(axes[i]);
    const AxisScale b = other.scale(other_axes[i]);
    const double ratio = spacing_ratio(a, b);
    if (std::abs(ratio - 1) > 0.01)
      refuse(
          "the spacing of {} is {:.3g} times that of {}. Bring them to one grid with resize or, if one of them is "
          "wrong, state the right one with --spacing.",
          request.names[0], ratio, request.names[1]);
    if (std::isnan(ratio) || kind.empty() || kind != kind_of_coordinates(other.placement)) continue;
    const bool is_reversed = a.spacing * b.spacing < 0;
    if (is_reversed || std::abs(a.origin * unit_ratio(a.unit, b.unit) - b.origin) > std::abs(b.spacing))
      refuse(
          "by {}, {} and {} {} along axis {}. Line them up with slice or, to match them by position, convert one to "
          ".npy first.",
          kind, request.names[0], request.names[1], is_reversed ? "run opposite ways" : "start in different places",
          axes[i]);
  }
}

}  // namespace gpukit
