// Structured arrays, dates and long doubles. A structured array is read as a table in the common type of its fields.
#include <algorithm>

#include "lib/arrays/permute.hpp"
#include "lib/io/arrays/binary.hpp"
#include "lib/io/arrays/npy.hpp"
#include "lib/io/files/scanner.hpp"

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
    const auto date = reading.settings.stored ? fields_.end() : std::ranges::find_if(fields_, is_date);
    has_gaps_ = date != fields_.end() && has_missing_dates(reading.host.workers);
    if (has_gaps_) spec.metadata.no_data = static_cast<double>(kNotATime);
    if (has_gaps_) spec.dtype = promote_to_floating(spec.dtype, DType::kFloat64);
    if (date != fields_.end() && fields_.size() == 1) spec.metadata.time_unit = date->time_unit;
    const bool whole = header.structured() && reading.part.empty();
    table_ = whole || fields_.size() > 1;
    if (table_) spec.shape.push_back(std::ssize(fields_));
    if (whole) {
      const bool exact =
          fields_.size() == header.element.fields.size() && std::ranges::none_of(fields_, is_long_double);
      spec.metadata.origin.record = {exact ? header.element.description : "", header.element.size, fields_};
      for (const Field& field : fields_) spec.metadata.columns.push_back(field.name);
    }
    if (fields_.size() < header.element.fields.size()) reading.leave_out("its other fields");
    if (std::ranges::any_of(fields_, is_long_double)) reading.leave_out("the digits of its long doubles");
    if (!whole && std::ranges::any_of(fields_, is_date)) reading.leave_out("the unit of its dates");
    if (std::ranges::any_of(fields_, is_long_double)) reading.note(file_, "long doubles were rounded to float64.");
    if (std::ranges::any_of(fields_, is_date)) {
      reading.note(file_, fmt::format("dates and durations are read as counts of their unit{}.",
                                      has_gaps_ ? ", in float64 so that NaT can be NaN. --stored keeps int64" : ""));
    }
    file_.admit(static_cast<double>(spec.bytes()));
    set_spec(spec, format);
  }

  Array load(const Workspace& host) override {
    Array array = host.allocate(spec());
    const Index size = header_.element.size;
    host.workers.for_ranges(element_count(header_.shape), grain_for(size), [&](Index begin, Index end) {
      const std::string bytes = file_.text(header_.offset + begin * size, (end - begin) * size);
      const auto* const elements = reinterpret_cast<const std::byte*>(bytes.data());
      if (const Field* const lost = unpack_records(elements, size, fields_, begin, end, array, has_gaps_)) {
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
  [[nodiscard]] bool has_missing_dates(const Workers& workers) const {
    const Index size = header_.element.size;
    std::atomic<bool> found = false;
    workers.for_ranges(element_count(header_.shape), grain_for(size), [&](Index begin, Index end) {
      const std::string bytes = found ? "" : file_.text(header_.offset + begin * size, (end - begin) * size);
      for (const Field& field : fields_) {
        for (Index at = field.offset; is_date(field) && at < std::ssize(bytes); at += size) {
          if (read_number<std::int64_t>(&bytes[at], field.big_endian) == kNotATime) found = true;
        }
      }
    });
    return found;
  }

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
  bool has_gaps_ = false;  // some dates are missing
  bool table_ = false;     // the fields have an axis
};

}  // namespace

std::unique_ptr<Source> open_records(InputFile file, const NpyHeader& header, std::string_view format,
                                     const Reading& reading) {
  return std::make_unique<RecordSource>(std::move(file), header, format, reading);
}

}  // namespace gpukit::io
