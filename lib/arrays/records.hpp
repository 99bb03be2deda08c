// gpukit holds a structured array as a table, with a column for each field. These convert between the two.
#pragma once

#include "lib/core/array.hpp"

namespace gpukit {

inline bool is_long_double(const Field& field) {
  return (field.kind == 'f' && field.size == 16) || (field.kind == 'c' && field.size == 32);
}
inline bool is_date(const Field& field) { return (field.kind == 'M' || field.kind == 'm') && field.size == 8; }

// NumPy's NaT, the missing date or duration. In a table of floats it is NaN.
constexpr std::int64_t kNotATime = INT64_MIN;

// The type in which a field is read; none for text and objects.
std::optional<DType> type_of(const Field& field);

// Fills rows `begin` to `end` of a host table from as many elements of `size` bytes. Returns a field that has an
// integer which the table's type cannot hold, or null. With `rounds_dates`, dates are not counted as such.
const Field* unpack_records(const std::byte* elements, Index size, const std::vector<Field>& fields, Index begin,
                            Index end, Array& table, bool rounds_dates = false);

// A table that a command makes. It is float64 in memory, and a structured array with the columns' types in a .npy file.
Spec table_spec(Index rows, const std::vector<std::pair<std::string, DType>>& columns);

// The names of a table's columns or of a structured array's fields.
std::vector<std::string> column_names(const Spec& table);

std::string pack_records(const Array& table, const Record& record);

}  // namespace gpukit
