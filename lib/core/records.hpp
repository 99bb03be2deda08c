// Between the elements of a structured array and the table, a column a field, as which gpukit holds it.
#pragma once

#include "lib/core/array.hpp"

namespace gpukit {

inline bool is_long_double(const Field& field) {
  return (field.kind == 'f' && field.size == 16) || (field.kind == 'c' && field.size == 32);
}
inline bool is_date(const Field& field) { return (field.kind == 'M' || field.kind == 'm') && field.size == 8; }

// The type in which a field is read; none for text and objects.
std::optional<DType> type_of(const Field& field);

// Fills rows `begin` to `end` of a host table from as many elements of `size` bytes. Returns a field that has an
// integer which the table's type cannot hold, or null.
const Field* unpack_records(const std::byte* elements, Index size, const std::vector<Field>& fields, Index begin,
                            Index end, Array& table);

std::string pack_records(const Array& table, const Record& record);

}  // namespace gpukit
