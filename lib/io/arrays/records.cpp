// Structured arrays, dates and long doubles. A structured array is read as a table in the common type of its fields.
#include <algorithm>
#include <cstring>

#include "lib/core/permute.hpp"
#include "lib/io/arrays/binary.hpp"
#include "lib/io/arrays/npy.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

Index word_size(const Field& field) { return field.kind == 'c' ? field.size / 2 : field.size; }
bool is_long_double(const Field& field) {
  return (field.kind == 'f' && field.size == 16) || (field.kind == 'c' && field.size == 32);
}
bool is_date(const Field& field) { return (field.kind == 'M' || field.kind == 'm') && field.size == 8; }

// `Stored` is the C++ type of type_of(field).
template <class Stored>
Stored read_field(const std::byte* element, const Field& field) {
  std::array<std::byte, 2 * sizeof(long double)> bytes{};
  std::copy_n(element + field.offset, field.size, bytes.begin());
  if (field.big_endian) swap_bytes(std::span(bytes).first(static_cast<size_t>(field.size)), word_size(field));
  if (!is_long_double(field)) return read_number<Stored>(bytes.data());
  const auto parts = read_number<std::array<long double, 2>>(bytes.data());
  return convert<Stored>(Complex<double>{static_cast<double>(parts[0]), static_cast<double>(parts[1])});
}

DType common_type(const std::vector<Field>& fields) {
  const DType first = type_of(fields[0]).value();
  const auto any = [&](auto test) {
    return std::ranges::any_of(fields, [&](const Field& field) { return test(type_of(field).value()); });
  };
  if (!any([first](DType dtype) { return dtype != first; })) return first;
  return any(is_complex) ? DType::kComplex128 : any(is_floating) ? DType::kFloat64 : DType::kInt64;
}

class RecordSource final : public FileSource {
 public:
  RecordSource(InputFile file, const NpyHeader& header, std::string_view format, const Reading& reading)
      : FileSource(std::move(file)), header_(header) {
    const Index count = element_count(header.shape);
    if (header.element.size > 0 && count > file_.size() / header.element.size)
      file_.reject("is truncated: its header promises more elements than the file holds.");
    require_body(file_, header.offset, count * header.element.size, reading);
    choose_fields(reading);
    Spec spec{common_type(fields_), header.shape};
    const bool whole = header.structured() && reading.part.empty();
    table_ = whole || fields_.size() > 1;
    if (table_) spec.shape.push_back(std::ssize(fields_));
    if (whole) {
      const bool exact =
          fields_.size() == header.element.fields.size() && std::ranges::none_of(fields_, is_long_double);
      spec.metadata.origin.record = {exact ? header.element.description : "", header.element.size, fields_};
    }
    if (std::ranges::any_of(fields_, is_long_double)) reading.note(file_, "long doubles were rounded to float64.");
    if (std::ranges::any_of(fields_, is_date))
      reading.note(file_, "dates and durations are read as counts of their unit.");
    file_.admit(static_cast<double>(spec.bytes()));
    set_spec(spec, format);
  }

  Array load(const Workspace& host) override {
    Array array = host.allocate(spec());
    const Index size = header_.element.size;
    const Index columns = std::ssize(fields_);
    host.workers.for_ranges(element_count(header_.shape), grain_for(size), [&](Index begin, Index end) {
      const std::string bytes = file_.text(header_.offset + begin * size, (end - begin) * size);
      for (Index column = 0; column < columns; ++column)
        read_column(reinterpret_cast<const std::byte*>(bytes.data()), begin, end, column, array);
    });
    if (!header_.fortran_order) return array;
    // The elements stand in column-major order, but each one's fields are together.
    std::reverse(array.spec.shape.begin(), array.spec.shape.end() - (table_ ? 1 : 0));
    std::vector<size_t> axes;
    for (size_t axis = header_.shape.size(); axis-- > 0;) axes.push_back(axis);
    if (table_) axes.push_back(axes.size());
    return permuted(array, axes, host);
  }

 private:
  void choose_fields(const Reading& reading) {
    const std::string& wanted = header_.structured() ? reading.part : "";
    std::vector<std::string> names;
    std::vector<std::string> left_out;
    for (const Field& field : header_.element.fields) {
      const bool picked = wanted.empty() || field.name == wanted || field.name.starts_with(wanted + "[") ||
                          field.name.starts_with(wanted + ".");
      if (type_of(field) && names.size() < 100) names.push_back(excerpt(field.name));
      if (picked && type_of(field)) fields_.push_back(field);
      if (picked && !type_of(field) && left_out.size() < 100) left_out.push_back(excerpt(field.name));
    }
    if (names.empty()) {
      file_.reject(fmt::format("holds values of type {}. Save it as one of NumPy's number types.",
                               excerpt(header_.element.description)));
    }
    if (fields_.empty())
      refuse("{} has no field of numbers called '{}'. It has {}.", file_.name(), wanted, join(names, ", "));
    if (!left_out.empty())
      reading.note(file_, "left out the fields that are not numbers: " + join(left_out, ", ") + ".");
  }

  // Each value goes to the table's type and back, to see that a large integer has survived.
  void read_column(const std::byte* elements, Index begin, Index end, Index column, Array& table) const {
    const Field& field = fields_[column];
    visit(type_of(field).value(), [&]<class Stored>(Stored) {
      const auto fill = [&]<class T>(T) {
        for (Index i = begin; i < end; ++i) {
          const auto stored = read_field<Stored>(elements + (i - begin) * header_.element.size, field);
          const T value = table.data<T>()[i * std::ssize(fields_) + column] = convert<T>(stored);
          if constexpr (std::is_integral_v<Stored>) {
            if (convert<Stored>(value) == stored) continue;
            refuse(
                "{0} has integers in its field {1} that the other fields' type cannot hold. Read one field, as in "
                "{0}:{1}.",
                file_.name(), excerpt(field.name));
          }
        }
      };
      if (table.dtype() == type_of(field)) return fill(Stored{});
      if (table.dtype() == DType::kInt64) return fill(std::int64_t{});
      return table.dtype() == DType::kFloat64 ? fill(double{}) : fill(Complex<double>{});
    });
  }

  NpyHeader header_;
  std::vector<Field> fields_;
  bool table_ = false;  // the fields have an axis
};

}  // namespace

std::optional<DType> type_of(const Field& field) {
  if (is_date(field)) return DType::kInt64;
  if (is_long_double(field)) return floating_type(field.kind == 'c', true);
  return find_dtype(field.kind, field.size);
}

std::unique_ptr<Source> open_records(InputFile file, const NpyHeader& header, std::string_view format,
                                     const Reading& reading) {
  return std::make_unique<RecordSource>(std::move(file), header, format, reading);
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
        if (field.big_endian) swap_bytes({place, sizeof value}, word_size(field));
      }
    });
  }
  return bytes;
}

}  // namespace gpukit::io
