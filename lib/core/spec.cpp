#include "lib/core/spec.hpp"

#include <algorithm>
#include <array>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit {
namespace {

struct TypeFacts {
  std::string_view name;
  char kind;
  Index size;
};

// In the order of DType.
constexpr std::array<TypeFacts, 14> kTypes{{
    {"bool", 'b', 1},
    {"int8", 'i', 1},
    {"int16", 'i', 2},
    {"int32", 'i', 4},
    {"int64", 'i', 8},
    {"uint8", 'u', 1},
    {"uint16", 'u', 2},
    {"uint32", 'u', 4},
    {"uint64", 'u', 8},
    {"float16", 'f', 2},
    {"float32", 'f', 4},
    {"float64", 'f', 8},
    {"complex64", 'c', 8},
    {"complex128", 'c', 16},
}};

const TypeFacts& facts(DType dtype) { return kTypes.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return facts(dtype).name; }
Index size_of(DType dtype) { return facts(dtype).size; }
char kind_of(DType dtype) { return facts(dtype).kind; }

DType parse_dtype(std::string_view name) {
  std::vector<std::string> names;
  for (const TypeFacts& type : kTypes) {
    if (type.name == name) return static_cast<DType>(names.size());
    names.emplace_back(type.name);
  }
  refuse("'{}' is not one of {}", name, join(names, ", "));
}

std::optional<DType> find_dtype(char kind, Index size) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes.at(i).kind == kind && kTypes.at(i).size == size) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType floating_type(bool complex, bool double_precision) {
  if (complex) return double_precision ? DType::kComplex128 : DType::kComplex64;
  return double_precision ? DType::kFloat64 : DType::kFloat32;
}

DType common_type(DType a, DType b) {
  if (a == DType::kBool || b == DType::kBool) return a == DType::kBool ? b : a;
  if (kind_of(a) == kind_of(b)) return size_of(a) > size_of(b) ? a : b;
  if (is_floating(a) || is_floating(b))
    return size_of(a) + size_of(b) == 3 ? DType::kFloat16 : promote_to_floating(a, b);  // float16 holds any byte
  const auto signed_size = [](DType dtype) { return size_of(dtype) * (kind_of(dtype) == 'u' ? 2 : 1); };
  return find_dtype('i', std::max(signed_size(a), signed_size(b))).value_or(DType::kFloat64);
}

DType promote_to_floating(DType a, DType b) {
  const auto needs_double = [](DType dtype) { return is_floating(dtype) ? is_double(dtype) : size_of(dtype) > 2; };
  return floating_type(is_complex(a) || is_complex(b), needs_double(a) || needs_double(b));
}

Index element_count(std::span<const Index> shape) {
  constexpr Index kMost = Index{1} << 52;  // leaves room to count bytes and padding without overflow
  Index count = 1;
  for (const Index extent : shape) {
    if (__builtin_mul_overflow(count, std::max<Index>(extent, 1), &count) || count > kMost) {
      fail(ErrorKind::kMemory, "an array of {} elements is larger than any memory.",
           describe_extents({shape.begin(), shape.end()}));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string describe(const Shape& shape) {
  if (shape.size() != 1) return describe_extents(shape);
  return shape[0] == 0 ? "an empty vector" : fmt::format("a vector of {}", shape[0]);
}

std::string describe_extents(const Shape& shape) {
  std::vector<std::string> extents;
  for (const Index extent : shape) extents.push_back(std::to_string(extent));
  return shape.empty() ? "a scalar" : join(extents, " x ");
}

Index Spec::bytes() const { return value_bytes() + (nonzeros ? 4 * *nonzeros + 8 * (shape[0] + 1) : 0); }

Spec Spec::with(DType other) const {
  Spec result = *this;
  result.dtype = other;
  return result;
}

void require_no_fields(const Spec& spec, const std::string& name) {
  if (const auto& record = spec.metadata.origin.record) {
    refuse("{} is a table with named columns (a structured array). Pick one first, as in: eval \"x['{}']\"", name,
           excerpt(record->fields[0].name));
  }
}

std::optional<Index> vector_length(const Shape& shape) {
  if (shape.size() == 1 || (shape.size() == 2 && (shape[0] == 1 || shape[1] == 1))) return element_count(shape);
  return std::nullopt;
}

}  // namespace gpukit
