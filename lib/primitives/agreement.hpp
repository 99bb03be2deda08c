// Inputs whose values are combined must mean the same by them.
#pragma once

#include <map>

#include "lib/model/operation.hpp"

namespace gpukit {

// Of the inputs that `applies` to, calls `compare(earliest, later)` with the numbers of those in one group. Comparing
// with input 0 alone would miss a clash behind a bare array, which has no names or units to clash with.
void compare_inputs(const Request& request, const auto& applies, const auto& group_of, const auto& compare) {
  std::map<decltype(group_of(request.inputs[0])), size_t> earliest;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (!applies(request.inputs[i])) continue;
    const auto [entry, is_new] = earliest.try_emplace(group_of(request.inputs[i]), i);
    if (!is_new) compare(entry->second, i);
  }
}

// The same with all in one group.
void compare_inputs(const Request& request, const auto& applies, const auto& compare) {
  compare_inputs(request, applies, [](const Spec&) { return 0; }, compare);
}

// Refuses tables of one length whose rows are known not to be the same rows.
void require_common_rows(const Request& request);

// Refuses two inputs that have the same axis letters, or with `columns` the same columns, in different orders.
void require_common_order(const Request& request, bool columns);

// Refuses sounds of one length at different rates, and dates, durations or measured lengths in different units.
void require_common_units(const Request& request);

// Refuses sounds of any lengths at different rates.
void require_common_rate(const Request& request);

// Refuses two inputs whose spatial axes have different spacings, or lie in different places by their files'
// coordinates.
void require_common_grid(const Request& request);

}  // namespace gpukit
