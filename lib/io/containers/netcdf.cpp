// Reads classic netCDF, versions 1, 2 and 5. netCDF-4 is HDF5.
#include <algorithm>

#include "lib/io/arrays/binary.hpp"
#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/containers/attributes.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

struct NetcdfVariable {
  std::string name;
  Spec spec;
  bool text = false;
  bool in_records = false;  // along its first axis, it takes turns with the other such variables
  std::vector<std::string> axis_names;
  Attributes attributes;
  Index begin = 0;

  [[nodiscard]] Spec record() const { return {spec.dtype, {spec.shape.begin() + 1, spec.shape.end()}}; }
};

// The header is big-endian, and pads everything to four bytes.
class NetcdfHeader {
 public:
  explicit NetcdfHeader(const InputFile& file) : file_(file), version_(take(4)[3]) {
    const std::string records = take(count_size());
    if (records.find_first_not_of('\xff') == std::string::npos)
      file.reject("is a netCDF file that its writer never closed, so it may be incomplete.");
    records_ = number_in(records);
    for (Index i = list_length(); i > 0; --i) {
      std::string name = take(count());
      dimensions_.emplace_back(std::move(name), count());
    }
    read_attribute_list();  // those of the whole file
    for (Index i = list_length(); i > 0; --i) variables.push_back(read_variable());
  }

  // From one record of a variable to its next. A lone variable's records are not padded.
  [[nodiscard]] Index record_step() const {
    const auto lone = std::ranges::count_if(variables, &NetcdfVariable::in_records) == 1;
    Index step = 0;
    for (const NetcdfVariable& variable : variables) {
      if (variable.in_records) step += lone ? variable.record().bytes() : divide_up(variable.record().bytes(), 4) * 4;
      if (step > file_.size() && records_ > 0) file_.reject("is truncated.");
    }
    return step;
  }

  std::vector<NetcdfVariable> variables;

 private:
  [[noreturn]] void reject() const { file_.reject("is a damaged netCDF file."); }

  std::string take(Index bytes) {
    std::string text = file_.text(position_, bytes);
    position_ += divide_up(bytes, 4) * 4;
    return text;
  }

  [[nodiscard]] Index number_in(const std::string& bytes) const {
    const Index number =
        bytes.size() == 8 ? read_number<Index>(bytes.data(), true) : read_number<std::uint32_t>(bytes.data(), true);
    if (number < 0) reject();
    return number;
  }

  [[nodiscard]] Index count_size() const { return version_ == 5 ? 8 : 4; }
  Index count() { return number_in(take(count_size())); }

  Index list_length() {
    take(4);  // a tag that says what it lists
    return count();
  }

  // Whether it is text comes second.
  std::pair<DType, bool> type() {
    using enum DType;
    constexpr std::array kTypes{kInt8,  kUint8,  kInt16,  kInt32, kFloat32, kFloat64,
                                kUint8, kUint16, kUint32, kInt64, kUint64};
    const Index code = number_in(take(4));
    if (code < 1 || code > std::ssize(kTypes)) reject();
    return {kTypes.at(code - 1), code == 2};
  }

  Attributes read_attribute_list() {
    Attributes attributes = Attributes::object();
    for (Index i = list_length(); i > 0; --i) {
      Attributes& value = attributes[take(count())] = nullptr;  // of two with one name, the later counts
      const auto [dtype, text] = type();
      const Index length = std::min(count(), file_.size() + 1);
      const std::string bytes = take(length * size_of(dtype));
      for (Index k = 0; k < length && !text; ++k) {
        visit(dtype, [&]<class T>(T) {
          if constexpr (std::is_arithmetic_v<T>) value.push_back(read_number<T>(&bytes[k * sizeof(T)], true));
        });
      }
      if (text || length == 1) value = text ? Attributes(bytes.substr(0, bytes.find('\0'))) : Attributes(value[0]);
    }
    return attributes;
  }

  NetcdfVariable read_variable() {
    constexpr Index kMostAxes = 32;
    NetcdfVariable variable{take(count())};
    const Index rank = count();
    if (rank > kMostAxes) reject();
    for (Index axis = 0; axis < rank; ++axis) {
      const Index number = count();
      if (number >= std::ssize(dimensions_) || (dimensions_[number].second == 0 && axis > 0)) reject();
      const auto& [name, extent] = dimensions_[number];
      variable.in_records |= extent == 0;
      variable.spec.shape.push_back(extent == 0 ? records_ : extent);
      variable.axis_names.push_back(name);
    }
    variable.attributes = read_attribute_list();
    std::tie(variable.spec.dtype, variable.text) = type();
    take(count_size());  // its size, which the shape gives too
    variable.begin = number_in(take(version_ == 1 ? 4 : 8));
    return variable;
  }

  const InputFile& file_;
  Index position_ = 0;
  int version_;
  Index records_ = 0;
  std::vector<std::pair<std::string, Index>> dimensions_;  // an extent of 0 marks that of the records
};

}  // namespace

std::unique_ptr<Source> open_netcdf(InputFile file, const Reading& reading) {
  const NetcdfHeader header(file);
  std::vector<Member> members;
  for (const NetcdfVariable& variable : header.variables) {
    members.push_back({"/" + variable.name, variable.text ? "" : describe_array(variable.spec),
                       variable.axis_names == std::vector{variable.name}});
  }
  const NetcdfVariable& variable = header.variables[choose_member(members, "netCDF", file, reading.with_rooted_part())];
  reading.leave_out("the rest of the file");
  Spec stored = variable.spec;
  file.admit_parts(claimed_bytes(stored), claimed_bytes(stored));
  attach_header(stored, read_attributes(variable.attributes, variable.axis_names, stored));
  const Calibration calibration = calibration_in(variable.attributes, stored, reading);
  if (!variable.in_records || stored.stored() == 0)
    return open_embedded(std::move(file), {stored, stored.stored() > 0 ? variable.begin : 0, false, true, calibration},
                         "netCDF", reading);

  const Index step = header.record_step();
  const Index bytes = variable.record().bytes();
  if (variable.begin > file.size() - bytes || (file.size() - bytes - variable.begin) / step < stored.shape[0] - 1)
    file.reject("is truncated.");
  Spec record{stored.dtype, stored.shape};
  record.shape[0] = 1;
  const auto shared = std::make_shared<InputFile>(std::move(file));
  const auto decode = [shared, record, step, begin = variable.begin](const Shape& position, const Workspace& host) {
    Array values = host.allocate(record);
    const std::span all(values.data(), static_cast<size_t>(record.bytes()));
    shared->read(begin + position[0] * step, all);
    swap_values(all, record.dtype);
    return values;
  };
  return open_chunked({stored, record.shape, calibration, decode}, "netCDF", *shared, reading);
}

}  // namespace gpukit::io
