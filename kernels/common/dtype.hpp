// Element types at run time, and the way from one to the C++ type of the same layout.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

enum class DType : std::uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

// Each visit calls `function` with a value of the matching type: visit(dtype, []<class T>(T) { ... }).

// float32 or float64.
template <class Function>
decltype(auto) visit_real(DType dtype, Function&& function) {
  return dtype == DType::kFloat32 ? function(float{}) : function(double{});
}

// Real or complex, single or double.
template <class Function>
decltype(auto) visit_floating(DType dtype, Function&& function) {
  if (dtype == DType::kComplex64) return function(Complex<float>{});
  if (dtype == DType::kComplex128) return function(Complex<double>{});
  return visit_real(dtype, function);
}

// The types that the picture kernels read: uint8, uint16, float32 or float64.
template <class Function>
decltype(auto) visit_sample(DType dtype, Function&& function) {
  if (dtype == DType::kUint8) return function(std::uint8_t{});
  if (dtype == DType::kUint16) return function(std::uint16_t{});
  return visit_real(dtype, function);
}

// The type in which such a sample is filtered.
template <class Sample>
using Filtered = std::conditional_t<std::is_same_v<Sample, double>, double, float>;

template <class Function>
decltype(auto) visit(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::kBool: return function(Bool{});
    case DType::kInt8: return function(std::int8_t{});
    case DType::kInt16: return function(std::int16_t{});
    case DType::kInt32: return function(std::int32_t{});
    case DType::kInt64: return function(std::int64_t{});
    case DType::kUint8: return function(std::uint8_t{});
    case DType::kUint16: return function(std::uint16_t{});
    case DType::kUint32: return function(std::uint32_t{});
    case DType::kUint64: return function(std::uint64_t{});
    case DType::kFloat16: return function(Half{});
    default: return visit_floating(dtype, function);
  }
}

}  // namespace gpukit
