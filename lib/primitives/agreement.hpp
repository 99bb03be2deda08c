// Inputs whose values are combined must mean the same by them.
#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

// Refuses tables of one length whose rows are known not to be the same rows.
inline void require_common_rows(const Request& request) {
  for (size_t i = 1; i < request.inputs.size(); ++i) {
    for (const size_t k : {size_t{0}, i - 1}) {
      const Spec& a = request.inputs[k];
      const Spec& b = request.inputs[i];
      if (a.rank() == 0 || b.rank() == 0 || a.shape[0] != b.shape[0]) continue;
      const auto& names = a.metadata.row_names;
      const auto& others = b.metadata.row_names;
      if (names && others && names->names != others->names) {
        const auto [own, other] = std::ranges::mismatch(names->names, others->names);
        refuse("{} has the row '{}' where {} has '{}'. Rows are matched by position, so put both in one order.",
               request.names[k], excerpt(*own), request.names[i], excerpt(*other));
      }
      const auto& dropped = a.metadata.dropped_rows;
      if (!(names && others) && !dropped.empty() && !b.metadata.dropped_rows.empty() &&
          dropped != b.metadata.dropped_rows)
        refuse(
            "--missing drop has left different rows out of {} and {}. Join them in one file first, with concat --axis "
            "1.",
            request.names[k], request.names[i]);
    }
  }
}

// Refuses two inputs that have the same axis letters, or with `columns` the same columns, in different orders.
inline void require_common_order(const Request& request, bool columns) {
  const auto is_shuffled = [](const auto& a, const auto& b) { return a != b && std::ranges::is_permutation(a, b); };
  for (size_t i = 1; i < request.inputs.size(); ++i) {
    const Metadata& a = request.inputs[0].metadata;
    const Metadata& b = request.inputs[i].metadata;
    if (is_shuffled(a.dims, b.dims))
      refuse("the axes of {} are {}, but those of {} are {}. Put them in one order with transpose.", request.names[0],
             a.dims, request.names[i], b.dims);
    if (columns && is_shuffled(a.columns, b.columns))
      refuse("{} and {} have their columns in different orders. Put them in one with --columns.", request.names[0],
             request.names[i]);
  }
}

// Refuses sounds of one length at different rates, and dates or durations in different units.
inline void require_common_units(const Request& request) {
  for (size_t i = 1, sound = 0, dated = 0; i < request.inputs.size(); ++i) {
    if (request.inputs[i - 1].metadata.sample_rate > 0) sound = i - 1;
    if (!request.inputs[i - 1].metadata.time_unit.empty()) dated = i - 1;
    const Metadata& own = request.inputs[i].metadata;
    const double rate = request.inputs[sound].metadata.sample_rate;
    if (rate > 0 && own.sample_rate > 0 && own.sample_rate != rate &&
        request.inputs[i].shape[0] == request.inputs[sound].shape[0]) {
      refuse("{} has a sample rate of {} Hz, but {} has {} Hz. Resample one of them first.", request.names[sound], rate,
             request.names[i], own.sample_rate);
    }
    const std::string& unit = request.inputs[dated].metadata.time_unit;
    if (!unit.empty() && !own.time_unit.empty() && own.time_unit != unit) {
      refuse("{} counts time in the unit '{}', but {} in '{}'. Save both in one unit, or add --stored for bare counts.",
             request.names[dated], excerpt(unit), request.names[i], excerpt(own.time_unit));
    }
  }
}

}  // namespace gpukit
