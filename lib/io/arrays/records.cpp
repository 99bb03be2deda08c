// Structured arrays, dates and long doubles. A structured array is read as a table in the common type of its fields.
#include <algorithm>

#include "lib/core/permute.hpp"
#include "lib/io/arrays/binary.hpp"
#include "lib/io/arrays/npy.hpp"

namespace gpukit::io {
namespace {

DType table_type(const std::vector<Field>& fields) {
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
    Spec spec{table_type(fields_), header.shape};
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
    host.workers.for_ranges(element_count(header_.shape), grain_for(size), [&](Index begin, Index end) {
      const std::string bytes = file_.text(header_.offset + begin * size, (end - begin) * size);
      const auto* const elements = reinterpret_cast<const std::byte*>(bytes.data());
      if (const Field* const lost = unpack_records(elements, size, fields_, begin, end, array)) {
        refuse(
            "{0} has integers in its field {1} that the other fields' type cannot hold. Read one field, as in "
            "{0}:{1}.",
            file_.name(), excerpt(lost->name));
      }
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

  NpyHeader header_;
  std::vector<Field> fields_;
  bool table_ = false;  // the fields have an axis
};

}  // namespace

std::unique_ptr<Source> open_records(InputFile file, const NpyHeader& header, std::string_view format,
                                     const Reading& reading) {
  return std::make_unique<RecordSource>(std::move(file), header, format, reading);
}

}  // namespace gpukit::io
