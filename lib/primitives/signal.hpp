// An array seen as a recording: time along the first axis, and channels along the others.
#pragma once

#include <algorithm>

#include "lib/core/text.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// A single row, as MATLAB and one line of text give, is one channel too.
inline size_t time_axis_of(const Shape& shape) { return shape.size() == 2 && shape[0] == 1 ? 1 : 0; }

// Whether a table's column has a name such as "Time (s)": the word, and at most a unit.
inline bool names_a_clock(const std::string& column) {
  const std::string name = lower_case(column);
  std::vector<std::string_view> words = split(name, " _()[]/");
  std::erase(words, "");
  if (column == "t") return true;
  if (words.empty() || (words[0] != "time" && words[0] != "timestamp" && words[0] != "seconds")) return false;
  return words.size() == 1 || (words.size() == 2 && (words[1].size() <= 3 || words[1].ends_with("seconds")));
}

inline void require_no_clock_among_channels(const Metadata& table, const std::string& name) {
  const auto clock = std::ranges::find_if(table.columns, names_a_clock);
  if (clock == table.columns.end() || table.columns.size() == 1 || table.row_names) return;
  refuse("{} has a column '{}', which would be treated as a channel. {}.", name, printable(*clock),
         table.origin.record ? fmt::format("Name the field to work on, as in {}:FIELD", name)
                             : fmt::format("Add --index '{}' to set it aside", printable(*clock)));
}

// The first input's. Refuses one that is empty, has no axis, or has its times among its channels.
inline size_t time_axis_of(const Request& request) {
  const Spec& input = request.inputs[0];
  if (input.rank() == 0 || element_count(input.shape) == 0)
    refuse("{}, but a signal is N or N x channels, with N samples, and cannot be empty.", request.describe_input(0));
  require_no_clock_among_channels(input.metadata, request.names[0]);
  return input.metadata.sample_rate > 0 ? 0 : time_axis_of(input.shape);
}

// The first input's samples a second.
inline double sample_rate_of(const Request& request) {
  const double own = request.inputs[0].metadata.sample_rate;
  if (own == 0 && request.sample_rate == 0) refuse("{} has no sample rate. Give it with --rate HZ.", request.names[0]);
  return own > 0 ? own : request.sample_rate;
}

// The floating type in which it is worked on.
inline Spec signal_spec(const Request& request) {
  const Spec& input = request.inputs[0];
  return {promote_to_floating(input.dtype, request.wants_double() ? DType::kFloat64 : DType::kFloat32), input.shape};
}

// For Problem::note. Empty unless the first input looks as if its axes were the other way round.
inline std::string doubt_about_axes(const Request& request) {
  const Spec& input = request.inputs[0];
  if (input.rank() != 2 || input.metadata.sample_rate > 0 || input.shape[0] == 1 || input.shape[1] <= input.shape[0])
    return {};
  return fmt::format(
      "{}, which is treated as {} channels. If time runs along its rows, start the chain with transpose.",
      request.describe_input(0), input.shape[1]);
}

// The real numbers in one instant. The two parts of a complex value count as two channels.
inline Index real_channels(const Spec& signal, size_t time_axis) {
  return signal.stored() / signal.shape[time_axis] * (is_complex(signal.dtype) ? 2 : 1);
}

inline DType real_type_of(DType floating) { return floating_type(false, is_double(floating)); }

// What stays true of a signal that is filtered or resampled. The problem must set `keeps_records` for the bit depth.
inline Metadata filtered_meaning(const Metadata& input, double sample_rate) {
  return {.dims = input.dims,
          .geometry = input.geometry,
          .sample_rate = sample_rate,
          .origin = {.sound_bits = input.origin.sound_bits},
          .columns = input.columns,
          .row_names = input.row_names,
          .dropped_rows = input.dropped_rows};
}

// The same box, with another stretch of time.
inline Box during(Box box, size_t time_axis, Index begin, Index end) {
  box.begin[time_axis] = begin;
  box.extent[time_axis] = end - begin;
  return box;
}

}  // namespace gpukit
