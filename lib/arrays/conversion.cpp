#include "lib/arrays/conversion.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "lib/core/error.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

template <class To, class From>
unsigned cast_run(const void* source, void* target, Index begin, Index end) {
  unsigned total = 0;
  const auto loop = [=, &total] {
    const auto* __restrict from = static_cast<const From*>(source);
    auto* __restrict to = static_cast<To*>(target);
    unsigned clipped = 0;
    for (Index i = begin; i < end; ++i) to[i] = convert<To>(from[i], clipped);
    total = clipped;
  };
  // Rounding is a library call a value on the baseline instruction set; the other pairs are bound by memory.
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    vectorised(loop);
  } else {
    loop();
  }
  return total;
}

}  // namespace

Index cast_values(const Cast& cast, const Workers& workers) {
  const auto run = visit(cast.from_type, [&]<class From>(From) {
    return visit(cast.to_type, []<class To>(To) { return &cast_run<To, From>; });
  });
  std::atomic<Index> clipped = 0;
  workers.for_ranges(cast.count, 4 * kGrain,
                     [&](Index begin, Index end) { clipped += run(cast.from, cast.to, begin, end); });
  return clipped;
}

Array cast_array(const Array& array, DType dtype, const Workspace& host) {
  const Spec spec = array.spec.with(dtype);
  Array result{spec, nullptr, host.allocate_bytes(spec.value_bytes()), array.csr};
  cast_values({array.data(), array.dtype(), result.data(), dtype, spec.stored()}, host.workers);
  return result;
}

Array to_dense(const Array& sparse, const Workspace& host) {
  Array dense = host.allocate({sparse.dtype(), sparse.shape()});
  host.zero(dense.data(), dense.spec.bytes());
  const Index size = size_of(sparse.dtype());
  const Index width = sparse.shape()[1];
  const Csr& csr = *sparse.csr;
  host.workers.for_ranges(sparse.shape()[0], grain_for(width), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      for (Index k = csr.offsets()[row]; k < csr.offsets()[row + 1]; ++k) {
        std::memcpy(dense.data() + (row * width + csr.columns()[k]) * size, sparse.data() + k * size,
                    static_cast<size_t>(size));
      }
    }
  });
  return dense;
}

Array to_sparse(const Array& matrix, const Workspace& host) {
  const Index height = matrix.shape()[0];
  const Index width = matrix.shape()[1];
  if (width > INT32_MAX) refuse("a sparse matrix has at most {} columns, not {}.", INT32_MAX, width);
  const auto for_nonzeros = [&](const auto& function) {
    host.workers.for_ranges(height, grain_for(width), [&](Index begin, Index end) {
      for (Index i = begin * width; i < end * width; ++i) {
        if (const auto value = matrix.at(i); value.re != 0 || value.im != 0) function(i / width, i);
      }
    });
  };
  std::vector<Index> next(static_cast<size_t>(height) + 1);
  for_nonzeros([&](Index row, Index) { ++next[row + 1]; });
  std::partial_sum(next.begin(), next.end(), next.begin());

  Array sparse = host.allocate({matrix.dtype(), matrix.shape(), next.back()});
  std::ranges::copy(next, sparse.csr->offsets());
  const Index size = size_of(matrix.dtype());
  for_nonzeros([&](Index row, Index i) {
    const Index k = next[row]++;
    sparse.csr->columns()[k] = static_cast<std::int32_t>(i % width);
    std::memcpy(sparse.data() + k * size, matrix.data() + i * size, static_cast<size_t>(size));
  });
  return sparse;
}

}  // namespace gpukit
