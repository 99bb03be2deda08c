// Element types as kernels/expr has them.
#pragma once

#include <array>
#include <tuple>

#include "kernels/expr/folds.hpp"
#include "lib/expr/program.hpp"

namespace gpukit::expr {

// Both in the order of DType.
using Elements =
    std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, Index, std::uint8_t, std::uint16_t, std::uint32_t,
               std::uint64_t, fused::Half, float, double, fused::Complex<float>, fused::Complex<double>>;
inline constexpr std::array<const char*, 14> kTypeNames{
    "bool",     "signed char",   "short", "int",   "Index",  "unsigned char",  "unsigned short",
    "unsigned", "unsigned long", "Half",  "float", "double", "Complex<float>", "Complex<double>"};

template <class T, size_t kAt = 0>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<kAt, Elements>>) {
    return static_cast<DType>(kAt);
  } else {
    return dtype_of<T, kAt + 1>();
  }
}

template <class Function>
void for_each_type(const Function& function) {
  std::apply([&](auto... values) { (function(values), ...); }, Elements());
}

constexpr bool is_integer(DType dtype) { return dtype > DType::kBool && dtype < DType::kFloat16; }

// The type in which values of this one are computed with.
constexpr DType working_type(DType dtype) {
  return is_integer(dtype) ? DType::kInt64 : dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
}

template <class T, class Function>
void visit_extreme(Fold::Kind kind, const Function& function) {
  if (kind == Fold::Kind::kMin) function(fused::Extreme<T, false>{}, "Extreme<{}, false>");
  if (kind == Fold::Kind::kMax) function(fused::Extreme<T, true>{}, "Extreme<{}, true>");
  if (kind == Fold::Kind::kArgmin) function(fused::ExtremePosition<T, false>{}, "ExtremePosition<{}, false>");
  if (kind == Fold::Kind::kArgmax) function(fused::ExtremePosition<T, true>{}, "ExtremePosition<{}, true>");
}

// Calls function(state, name) with the state of a pass that accumulates. In the name, {} stands for the element's type.
template <class Function>
void visit_state(const Pass& pass, const Function& function) {
  const Fold::Kind kind = pass.fold->kind;
  for_each_type([&]<class T>(T) {
    constexpr DType kType = dtype_of<T>();
    if (kType != pass.nodes.back().type) return;
    if constexpr (kType == working_type(kType) && !fused::kComplex<T>) visit_extreme<T>(kind, function);
    if constexpr (kType == DType::kInt64) {
      if (kind == Fold::Kind::kSum) function(fused::WholeSum{}, "WholeSum");
      if (kind == Fold::Kind::kProduct) function(fused::WholeProduct{}, "WholeProduct");
    } else if constexpr (kType == DType::kFloat64 || kType == DType::kComplex128) {
      if (kind == Fold::Kind::kSum) function(fused::Sum<T>{}, "Sum<{}>");
      if (kind == Fold::Kind::kCompensatedSum) function(fused::CompensatedSum<T>{}, "CompensatedSum<{}>");
      if (kind == Fold::Kind::kProduct) function(fused::Product<T>{}, "Product<{}>");
    }
  });
}

}  // namespace gpukit::expr
