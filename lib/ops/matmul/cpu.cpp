#include "lib/ops/matmul/matmul.hpp"

namespace gpukit {
namespace {

// Sums in 128 bits, so that only the result has to fit in 64.
void multiply_integer_row(const Product& p, Index batch, Index row) {
  std::vector<__int128> sums(static_cast<size_t>(p.n));
  bool overflow = false;
  for (Index inner = 0; inner < p.k; ++inner) {
    const __int128 a = p.a_at<std::int64_t>(batch, row, inner);
    for (Index column = 0; column < p.n; ++column) {
      overflow |= __builtin_add_overflow(sums[column], a * p.b_at<std::int64_t>(batch, inner, column), &sums[column]);
    }
  }
  for (Index column = 0; column < p.n; ++column) {
    if (overflow || sums[column] > INT64_MAX || sums[column] < INT64_MIN) {
      fail(ErrorKind::kAnswer,
           "row {} of the product overflows 64-bit integers. Convert an input to float64 first, with: convert --dtype "
           "float64",
           row);
    }
    p.c_at<std::int64_t>(batch, row, column) = static_cast<std::int64_t>(sums[column]);
  }
}

template <class T>
void multiply_row(const Product& p, Index batch, Index row) {
  using Sum = std::conditional_t<kIsComplex<T>, Complex<double>, double>;
  for (Index column = 0; column < p.n; ++column) {
    Sum sum{};
    for (Index inner = 0; inner < p.k; ++inner) {
      sum += convert<Sum>(p.a_at<T>(batch, row, inner)) * convert<Sum>(p.b_at<T>(batch, inner, column));
    }
    p.c_at<T>(batch, row, column) = convert<T>(sum);
  }
}

}  // namespace

void multiply_directly(const Product& product, const Workers& workers) {
  const auto multiply = product.dtype == DType::kInt64
                            ? multiply_integer_row
                            : visit_floating(product.dtype, []<class T>(T) { return &multiply_row<T>; });
  workers.for_ranges(product.batches * product.m, grain_for(product.n * product.k), [&](Index begin, Index end) {
    for (Index line = begin; line < end; ++line) multiply(product, line / product.m, line % product.m);
  });
}

}  // namespace gpukit
