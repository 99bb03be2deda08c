// What is known of an array before its values are.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/core/metadata.hpp"

namespace gpukit {

std::string_view name_of(DType dtype);
DType parse_dtype(std::string_view name);
Index size_of(DType dtype);

// NumPy's kind letter (b, i, u, f or c), and the type that a letter and a size stand for.
char kind_of(DType dtype);
std::optional<DType> find_dtype(char kind, Index size);

inline bool is_complex(DType dtype) { return kind_of(dtype) == 'c'; }
inline bool is_floating(DType dtype) { return kind_of(dtype) == 'f' || is_complex(dtype); }
inline bool is_double(DType dtype) { return dtype == DType::kFloat64 || dtype == DType::kComplex128; }
DType floating_type(bool complex, bool double_precision);

DType common_type(DType a, DType b);  // NumPy's

// NumPy's common type of the two and float32.
DType promote_to_floating(DType a, DType b);

using Shape = std::vector<Index>;

// The product of the extents. Throws a memory error where no machine could hold that many elements.
Index element_count(std::span<const Index> shape);
Shape strides_of(const Shape& shape);

// For a sentence that begins "a.npy is": "300 x 200", "a vector of 256" or "a scalar". The second gives a vector's
// length alone, for a list or for an option that is a shape.
std::string describe(const Shape& shape);
std::string describe_extents(const Shape& shape);

struct Spec {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::optional<Index> nonzeros;  // set for a sparse matrix; an upper bound until its file is read
  Metadata metadata;

  [[nodiscard]] bool sparse() const { return nonzeros.has_value(); }
  [[nodiscard]] size_t rank() const { return shape.size(); }
  [[nodiscard]] Index stored() const { return nonzeros ? *nonzeros : element_count(shape); }
  [[nodiscard]] Index value_bytes() const { return stored() * size_of(dtype); }
  [[nodiscard]] Index bytes() const;  // a sparse matrix's indices included
  [[nodiscard]] Spec with(DType other) const;

  bool operator==(const Spec&) const = default;
};

// Less the axis of a structured array's fields.
inline Shape shape_of_elements(const Spec& spec) {
  return {spec.shape.begin(), spec.shape.end() - (spec.metadata.origin.record ? 1 : 0)};
}

// Refuses a structured array, and says how to pick one of its fields.
void require_no_fields(const Spec& spec, const std::string& name);

// The length of an N, N x 1 or 1 x N array.
std::optional<Index> vector_length(const Shape& shape);

// A rectangular part of an array.
struct Box {
  Shape begin;
  Shape extent;

  static Box whole(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }
  bool operator==(const Box&) const = default;
};

}  // namespace gpukit
