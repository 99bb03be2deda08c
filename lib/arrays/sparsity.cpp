#include "lib/arrays/sparsity.hpp"

#include <algorithm>
#include <mutex>

namespace gpukit {
namespace {

using Value = Complex<double>;

bool same(Value a, Value b) { return a.re == b.re && a.im == b.im; }

Value value_at(const Array& matrix, Index row, Index column) {
  const std::int32_t* const columns = matrix.csr->columns();
  const std::int32_t* const end = columns + matrix.csr->offsets()[row + 1];
  const std::int32_t* const found = std::lower_bound(columns + matrix.csr->offsets()[row], end, column);
  return found != end && *found == column ? matrix.at(found - columns) : Value{};
}

void add_row(const Array& matrix, Index row, Sparsity& s) {
  const Index begin = matrix.csr->offsets()[row];
  const Index end = matrix.csr->offsets()[row + 1];
  s.shortest_row = std::min(s.shortest_row, end - begin);
  s.longest_row = std::max(s.longest_row, end - begin);
  s.empty_rows += begin == end ? 1 : 0;
  if (row < matrix.shape()[1]) {
    const Value diagonal = value_at(matrix, row, row);
    s.zero_diagonal += same(diagonal, {}) ? 1 : 0;
    s.positive_diagonal += diagonal.re > 0 ? 1 : 0;
    s.negative_diagonal += diagonal.re < 0 ? 1 : 0;
  }
  for (Index k = begin; k < end; ++k) {
    const Value value = matrix.at(k);
    if (same(value, {})) continue;
    s.bandwidth = std::max(s.bandwidth, std::abs(matrix.csr->columns()[k] - row));
    if (!s.symmetric_pattern) continue;
    const Value mirrored = value_at(matrix, matrix.csr->columns()[k], row);
    s.symmetric_pattern = !same(mirrored, {});
    s.symmetric &= same(mirrored, value);
    s.skew_symmetric &= same(mirrored, Value{} - value);
    s.hermitian &= same(mirrored, conjugate(value));
  }
}

}  // namespace

Sparsity sparsity_of(const Array& matrix, const Workers& workers) {
  const Index rows = matrix.shape()[0];
  const bool square = rows == matrix.shape()[1];
  Sparsity start{square, square, square, square};
  start.shortest_row = rows > 0 ? INT64_MAX : 0;
  Sparsity all = start;
  std::mutex mutex;
  workers.for_ranges(rows, grain_for(matrix.spec.stored() / std::max<Index>(rows, 1)), [&](Index begin, Index end) {
    Sparsity s = start;
    for (Index row = begin; row < end; ++row) add_row(matrix, row, s);
    const std::scoped_lock lock(mutex);
    all = {all.symmetric && s.symmetric,
           all.skew_symmetric && s.skew_symmetric,
           all.hermitian && s.hermitian,
           all.symmetric_pattern && s.symmetric_pattern,
           all.zero_diagonal + s.zero_diagonal,
           all.positive_diagonal + s.positive_diagonal,
           all.negative_diagonal + s.negative_diagonal,
           std::min(all.shortest_row, s.shortest_row),
           std::max(all.longest_row, s.longest_row),
           all.empty_rows + s.empty_rows,
           std::max(all.bandwidth, s.bandwidth)};
  });
  return all;
}

}  // namespace gpukit
