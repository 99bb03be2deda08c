#include "lib/arrays/records.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "kernels/cast/convert.hpp"

namespace gpukit {
namespace {

void correct_byte_order(std::byte* value, const Field& field) {
  const Index word = field.kind == 'c' ? field.size / 2 : field.size;
  for (Index at = 0; field.big_endian && at < field.size; at += word) std::reverse(value + at, value + at + word);
}

// `Stored` is the C++ type of type_of(field).
template <class Stored>
Stored read_field(const std::byte* element, const Field& field) {
  std::array<long double, 2> parts{};
  std::memcpy(parts.data(), element + field.offset, static_cast<size_t>(field.size));
  correct_byte_order(reinterpret_cast<std::byte*>(parts.data()), field);
  if (is_long_double(field))
    return convert<Stored>(Complex<double>{static_cast<double>(parts[0]), static_cast<double>(parts[1])});
  Stored value;
  std::memcpy(&value, parts.data(), sizeof value);
  return value;
}

}  // namespace

std::optional<DType> type_of(const Field& field) {
  if (is_date(field)) return DType::kInt64;
  if (is_long_double(field)) return floating_type(field.kind == 'c', true);
  return find_dtype(field.kind, field.size);
}

const Field* unpack_records(const std::byte* elements, Index size, const std::vector<Field>& fields, Index begin,
                            Index end, Array& table, bool rounds_dates) {
  for (Index column = 0; column < std::ssize(fields); ++column) {
    const Field& field = fields[column];
    const bool survived = visit(type_of(field).value(), [&]<class Stored>(Stored) {
      const auto fill = [&]<class T>(T) {
        for (Index i = begin; i < end; ++i) {
          const auto stored = read_field<Stored>(elements + (i - begin) * size, field);
          T& value = table.data<T>()[i * std::ssize(fields) + column] = convert<T>(stored);
          if constexpr (std::is_integral_v<Stored>) {
            if (convert<Stored>(value) != stored && !(rounds_dates && is_date(field))) return false;
            if (is_date(field) && is_floating(table.dtype()) && convert<std::int64_t>(stored) == kNotATime)
              value = convert<T>(std::numeric_limits<double>::quiet_NaN());
          }
        }
        return true;
      };
      if (table.dtype() == type_of(field)) return fill(Stored{});
      if (table.dtype() == DType::kInt64) return fill(std::int64_t{});
      return table.dtype() == DType::kFloat64 ? fill(double{}) : fill(Complex<double>{});
    });
    if (!survived) return &field;
  }
  return nullptr;
}

Spec table_spec(Index rows, const std::vector<std::pair<std::string, DType>>& columns) {
  Spec table{DType::kFloat64, {rows, std::ssize(columns)}};
  Record& record = table.metadata.origin.record.emplace();
  for (const auto& [name, dtype] : columns) {
    table.metadata.columns.push_back(name);
    record.fields.push_back({name, kind_of(dtype), size_of(dtype), record.size});
    record.size += size_of(dtype);
    record.description += (record.description.empty() ? "[('" : ", ('") + name + "', '<" + kind_of(dtype) +
                          std::to_string(size_of(dtype)) + "')";
  }
  record.description += "]";
  return table;
}

std::vector<std::string> column_names(const Spec& table) {
  std::vector<std::string> names = table.metadata.columns;
  if (!names.empty() || !table.metadata.origin.record) return names;
  for (const Field& field : table.metadata.origin.record->fields) names.push_back(field.name);
  return names;
}

std::string pack_records(const Array& table, const Record& record) {
  const Index columns = std::ssize(record.fields);
  const Index count = table.spec.stored() / columns;
  std::string bytes(static_cast<size_t>(count * record.size), '\0');
  for (Index column = 0; column < columns; ++column) {
    const Field& field = record.fields[column];
    visit(type_of(field).value(), [&]<class Stored>(Stored) {
      for (Index i = 0; i < count; ++i) {
        const Index at = i * columns + column;
        const Stored value = table.dtype() == type_of(field)  ? table.data<Stored>()[at]
                             : table.dtype() == DType::kInt64 ? convert<Stored>(table.data<std::int64_t>()[at])
                                                              : convert<Stored>(table.at(at));
        auto* const place = reinterpret_cast<std::byte*>(&bytes[i * record.size + field.offset]);
        std::memcpy(place, &value, sizeof value);
        if (is_date(field) && std::isnan(table.at(at).re)) std::memcpy(place, &kNotATime, sizeof kNotATime);
        correct_byte_order(place, field);
      }
    });
  }
  return bytes;
}

}  // namespace gpukit
