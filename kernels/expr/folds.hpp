// The states of reductions. none() stands for no value and of() for one, and merge() takes in another state, in any
// order. Like functions.hpp, this serves the CPU and NVRTC.
#pragma once

#include "kernels/expr/functions.hpp"

namespace fused {

// For values that were widened to double precision for the purpose.
template <class T>
struct Sum {
  using Value = T;
  T sum;

  static GPUKIT_FUSED Sum none() { return {}; }
  static GPUKIT_FUSED Sum of(T value, Index /*position*/) { return {value}; }
  GPUKIT_FUSED void merge(Sum other) { sum = add(sum, other.sum); }
  GPUKIT_FUSED T result(unsigned& /*faults*/) const { return sum; }
};

// Keeps what each addition rounds away (Knuth's two-sum), which doubles the precision.
template <class T>
struct CompensatedSum {
  using Value = T;
  T sum;
  T lost;

  static GPUKIT_FUSED CompensatedSum none() { return {}; }
  static GPUKIT_FUSED CompensatedSum of(T value, Index /*position*/) { return {value, {}}; }
  GPUKIT_FUSED void merge(CompensatedSum other) {
    const T total = add(sum, other.sum);
    const T taken = subtract(total, sum);
    lost = add(lost, add(other.lost, add(subtract(sum, subtract(total, taken)), subtract(other.sum, taken))));
    sum = total;
  }
  GPUKIT_FUSED T result(unsigned& /*faults*/) const { return isfinite(lost) ? add(sum, lost) : sum; }
};

// In 128 bits, so that whether it overflows does not depend on the order.
struct WholeSum {
  using Value = Index;
  __int128 sum;

  static GPUKIT_FUSED WholeSum none() { return {}; }
  static GPUKIT_FUSED WholeSum of(Index value, Index /*position*/) { return {value}; }
  GPUKIT_FUSED void merge(WholeSum other) { sum += other.sum; }
  GPUKIT_FUSED Index result(unsigned& faults) const {
    faults |= sum != static_cast<Index>(sum) ? kOverflow : 0;
    return static_cast<Index>(sum);
  }
};

// It keeps its exponent apart, so that whether it overflows does not depend on the order.
template <class T>
struct Product {
  using Value = T;
  T product;
  Index exponent;
  bool empty;  // or 1 + 0j would turn an infinite factor into NaN

  static GPUKIT_FUSED Product none() { return {T{1}, 0, true}; }
  static GPUKIT_FUSED Product of(T value, Index /*position*/) {
    const double size = largest_part(value);
    int shift = 0;
    if ((size > 0x1p400 || size < 0x1p-400) && isfinite(size)) frexp(size, &shift);
    return {shift == 0 ? value : ldexp(value, -shift), shift, false};
  }
  GPUKIT_FUSED void merge(Product other) {
    if (other.empty) return;
    const Index shifts = exponent + other.exponent;
    *this = of(empty ? other.product : multiply(product, other.product), 0);
    exponent += shifts;
  }
  GPUKIT_FUSED T result(unsigned& /*faults*/) const {
    return ldexp(product, static_cast<int>(maximum(minimum(exponent, Index{4096}), Index{-4096})));
  }
};

// A zero among the factors undoes an overflow.
struct WholeProduct {
  using Value = Index;
  Index product;
  unsigned overflow;

  static GPUKIT_FUSED WholeProduct none() { return {1, 0}; }
  static GPUKIT_FUSED WholeProduct of(Index value, Index /*position*/) { return {value, 0}; }
  GPUKIT_FUSED void merge(WholeProduct other) {
    const bool zero = product == 0 || other.product == 0;
    overflow = zero ? 0 : overflow | other.overflow;
    product = multiply(product, other.product, overflow);
    if (overflow != 0) product = 1;
  }
  GPUKIT_FUSED Index result(unsigned& faults) const {
    faults |= overflow;
    return product;
  }
};

template <class T, bool kGreatest>
struct Extreme {
  using Value = T;
  T value;

  static GPUKIT_FUSED Extreme none() {
    if constexpr (Real<T>) {
      return {log(T{0}) * (kGreatest ? 1 : -1)};  // an infinity
    } else {
      return {static_cast<T>(kSame<T, bool> ? Index{!kGreatest} : kGreatest ? -kLargest - 1 : kLargest)};
    }
  }
  static GPUKIT_FUSED Extreme of(T one, Index /*position*/) { return {one}; }
  GPUKIT_FUSED void merge(Extreme other) {
    value = kGreatest ? maximum(value, other.value) : minimum(value, other.value);
  }
  GPUKIT_FUSED T result(unsigned& /*faults*/) const { return value; }
};

// That of the first NaN, or else of the first extreme value.
template <class T, bool kGreatest>
struct ExtremePosition {
  using Value = T;
  T value;
  Index position;

  static GPUKIT_FUSED ExtremePosition none() { return {Extreme<T, kGreatest>::none().value, kLargest}; }
  static GPUKIT_FUSED ExtremePosition of(T one, Index at) { return {one, at}; }
  GPUKIT_FUSED void merge(ExtremePosition other) {
    const bool tied = equal(value, other.value) || (missing(value) && missing(other.value));
    const bool beaten = missing(other.value) || (kGreatest ? less(value, other.value) : less(other.value, value));
    if (tied ? other.position < position : beaten) *this = other;
  }
  GPUKIT_FUSED Index result(unsigned& /*faults*/) const { return position; }
};

}  // namespace fused
