// MATLAB's level 4: matrices one after another, each behind five numbers and a name.
#include <array>

#include "lib/io/arrays/mat.hpp"
#include "lib/io/arrays/sparse_builder.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

constexpr Index kVariableHeader = 20;
constexpr std::array kPrecisions{DType::kFloat64, DType::kFloat32, DType::kInt32,
                                 DType::kInt16,   DType::kUint16,  DType::kUint8};
enum class Kind : std::uint8_t { kNumbers, kText, kSparse };

struct Level4Variable {
  bool big_endian;
  DType stored;
  Kind kind;
  Shape shape;
  bool complex;
  Index name_length;
  Index offset = 0;  // of the values

  [[nodiscard]] Index part_bytes() const { return shape[0] * shape[1] * size_of(stored); }
};

// The first number's decimal digits are the byte order, 0, the precision and the kind.
std::optional<Level4Variable> read_header(std::string_view bytes) {
  if (std::ssize(bytes) < kVariableHeader) return std::nullopt;
  const bool big_endian = read_number<std::uint32_t>(bytes.data()) > 999;
  const auto field = [&](int i) -> Index { return read_number<std::uint32_t>(&bytes[size_t{4} * i], big_endian); };
  const Index code = field(0) - (big_endian ? 1000 : 0);
  if (code < 0 || code / 10 >= std::ssize(kPrecisions) || code % 10 > 2 || field(3) > 1 || field(4) < 2 ||
      field(4) > 256 || static_cast<double>(field(1)) * static_cast<double>(field(2)) > 0x1p50)
    return std::nullopt;
  return Level4Variable{
      big_endian, kPrecisions.at(code / 10), static_cast<Kind>(code % 10), {field(1), field(2)}, field(3) == 1,
      field(4)};
}

Array load_values(const Level4Variable& variable, const InputFile& file, const Workspace& host) {
  const auto part = [&](Index index) {
    Array values = host.allocate({variable.stored, {element_count(variable.shape)}});
    const std::span bytes(values.data(), static_cast<size_t>(variable.part_bytes()));
    file.read(variable.offset + index * variable.part_bytes(), bytes);
    if (variable.big_endian) swap_bytes(bytes, size_of(variable.stored));
    return values;
  };
  return join_parts(part(0), variable.complex ? std::optional(part(1)) : std::nullopt,
                    variable_type(variable.stored, variable.complex, false), element_count(variable.shape), file, host);
}

// A sparse matrix is a table of row, column, real and perhaps imaginary part. Its last line is the shape.
Array load_sparse(const Level4Variable& variable, const InputFile& file, const Workspace& host) {
  const Index lines = variable.shape[0];
  if (lines < 1 || variable.shape[1] < 3 || variable.shape[1] > 4) file.reject("has a damaged sparse matrix.");
  const Array table = load_values(variable, file, host);
  const auto index = [&](Index i) { return convert<Index>(table.at(i).re); };
  const bool complex = variable.shape[1] == 4;
  const Spec spec{floating_type(complex, true), {index(lines - 1), index(2 * lines - 1)}, lines - 1};
  admit_sparse(spec, file);
  Array values = host.allocate({DType::kComplex128, {lines - 1}});
  for (Index k = 0; k < lines - 1; ++k)
    values.data<Complex<double>>()[k] = {table.at(2 * lines + k).re, complex ? table.at(3 * lines + k).re : 0};
  const auto list = [&](Index begin, Index end, const EntrySink& add) {
    for (Index k = begin; k < end; ++k)
      add(std::max<Index>(index(k), 0) - 1, std::max<Index>(index(lines + k), 0) - 1, k);
  };
  return gather_sparse(spec, values, lines - 1, list, file, host);
}

}  // namespace

bool looks_like_mat4(std::string_view head) {
  const auto variable = read_header(head);
  return variable && std::ssize(head) >= kVariableHeader + variable->name_length &&
         std::isalpha(static_cast<unsigned char>(head[kVariableHeader])) != 0 &&
         head[kVariableHeader + variable->name_length - 1] == '\0';
}

std::unique_ptr<Source> open_mat4(InputFile file, const Reading& reading) {
  std::vector<Level4Variable> variables;
  std::vector<Member> members;
  for (Index offset = 0; offset < file.size();) {
    const auto header = read_header(file.text(offset, kVariableHeader));
    if (!header) file.reject("is a damaged MATLAB file.");
    Level4Variable& variable = variables.emplace_back(*header);
    const std::string name = file.text(offset + kVariableHeader, variable.name_length);
    variable.offset = offset + kVariableHeader + variable.name_length;
    offset = variable.offset + variable.part_bytes() * (variable.complex ? 2 : 1);
    if (offset > file.size()) file.reject("is truncated.");
    members.push_back({name.substr(0, name.find('\0')), variable.kind == Kind::kText ? ""
                                                        : variable.kind == Kind::kSparse
                                                            ? "sparse"
                                                            : describe_extents(variable.shape)});
  }
  const Level4Variable& variable = variables[choose_member(members, "MATLAB", file, reading)];
  const Workspace& host = reading.host;
  return loaded_source(variable.kind == Kind::kSparse
                           ? load_sparse(variable, file, host)
                           : to_row_major(load_values(variable, file, host), variable.shape, host),
                       "MATLAB");
}

}  // namespace gpukit::io
