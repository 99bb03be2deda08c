#include "lib/arrays/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "kernels/cast/convert.hpp"

namespace gpukit {

Precise precise_at(const Array& array, Index index) {
  if (array.dtype() == DType::kInt64) return array.data<std::int64_t>()[index];
  return array.dtype() == DType::kUint64 ? array.data<std::uint64_t>()[index] : Precise(exact_at(array, index));
}

Exact rounded_to(DType dtype, Precise value) {
  if (dtype == DType::kFloat16) return from_half(to_half(static_cast<double>(value.real())));
  return is_double(dtype) ? Exact(value) : Exact(std::complex<float>(value));
}

double copy_error(Precise got, Precise expected) {
  const auto same = [](long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  return same(got.real(), expected.real()) && same(got.imag(), expected.imag()) ? 0 : 1;
}

double epsilon_of(DType dtype) {
  if (!is_floating(dtype)) return 0;
  return dtype == DType::kFloat16 ? 0x1p-10 : is_double(dtype) ? 0x1p-52 : 0x1p-23;
}

double usual_tolerance(DType dtype) {
  if (!is_floating(dtype)) return 0;
  return dtype == DType::kFloat16 ? 1e-3 : is_double(dtype) ? 1e-10 : 1e-4;
}

double smallest_normal(DType dtype) {
  return dtype == DType::kFloat16 ? 0x1p-14 : is_double(dtype) ? 0x1p-1022 : 0x1p-126;
}

double scaled_error(Exact got, Exact expected, double scale) {
  const auto finite = [](Exact z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); };
  if (got == expected) return 0;
  if (finite(got) && finite(expected)) return std::abs(got - expected) / scale;
  // Where an infinity meets others or a zero, the order of a sum decides between it and NaN.
  const bool opposite = std::isinf(got.real()) && got == -expected;
  return finite(got) || finite(expected) || opposite ? std::numeric_limits<double>::infinity() : 0;
}

double stored_error(const Array& result, Index index, double expected, double scale) {
  const double got = result.at(index).re;
  if (is_floating(result.dtype())) return scaled_error(got, expected, scale);
  const double top = result.dtype() == DType::kUint8 ? UINT8_MAX : UINT16_MAX;
  const double excess = std::abs(got - (std::isnan(expected) ? 0 : std::clamp(expected, 0.0, top))) - 0.5;
  return excess > 0 ? excess / scale : 0;
}

double worst_error(Index count, double work, const Workers& workers, const std::function<double(Index)>& error_at) {
  double worst = 0;
  std::mutex mutex;
  workers.for_ranges(count, grain_for(convert<Index>(work)), [&](Index begin, Index end) {
    double local = 0;
    for (Index index = begin; index < end; ++index) local = worse(local, error_at(index));
    const std::scoped_lock lock(mutex);
    worst = worse(worst, local);
  });
  return worst;
}

}  // namespace gpukit
