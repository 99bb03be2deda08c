// Each row must be in order and hold the input's values, which a sum of their scrambled bits tells in any order.
#include <atomic>
#include <bit>

#include "kernels/gen/generators.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/ops/sort/sort.hpp"

namespace gpukit {
namespace {

std::uint64_t scrambled(long double value) {
  const double near = std::isnan(value) ? NAN : static_cast<double>(value) + 0.0;
  const auto rest = std::isfinite(value) ? static_cast<std::int64_t>(value - near) : 0;
  const RandomBits bits = philox(std::bit_cast<std::uint64_t>(near), static_cast<std::uint64_t>(rest));
  return std::uint64_t{bits.words[0]} << 32 | bits.words[1];
}

}  // namespace

Check SortProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array& input = *originals[0];
  const Index length = sorting_.length;
  const auto column_at = [&](Index i) { return sorting_.indices ? result.data<Index>()[i] : i % length; };
  const auto sorted_at = [&](Index i) {
    return sorting_.indices ? precise_at(input, i - i % length + modulo(column_at(i), length)).real()
                            : precise_at(result, i).real();
  };
  std::atomic<Index> disorders = 0;
  std::atomic<std::uint64_t> balance = 0;
  workers.for_ranges(result.spec.stored(), kGrain, [&](Index begin, Index end) {
    std::uint64_t own = 0;
    for (Index i = begin; i < end; ++i) {
      const long double value = sorted_at(i);
      own +=
          (scrambled(value) - scrambled(precise_at(input, i).real())) * static_cast<std::uint64_t>(i / length * 2 + 1);
      if (column_at(i) < 0 || column_at(i) >= length) ++disorders;
      if (i % length == 0) continue;
      const long double before = sorted_at(i - 1);
      const bool tied = before == value || (std::isnan(before) && std::isnan(value));
      const bool follows = std::isnan(value) || (sorting_.descending ? before > value : before < value);
      if (tied ? column_at(i - 1) >= column_at(i) : !follows) ++disorders;
    }
    balance += own;
  });
  return {static_cast<double>(disorders + (balance != 0 ? 1 : 0)), 0};
}

}  // namespace gpukit
