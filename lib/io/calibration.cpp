#include "lib/io/calibration.hpp"

#include <algorithm>

#include "kernels/cast/convert.hpp"
#include "lib/io/codecs.hpp"

namespace gpukit::io {
namespace {

// FITS stores unsigned integers as signed ones with such an offset, and ImageJ the other way round.
bool only_changes_sign(const Calibration& calibration, DType stored) {
  const char kind = kind_of(stored);
  const double half = std::ldexp(kind == 'u' ? -1 : 1, static_cast<int>(8 * size_of(stored) - 1));
  return (kind == 'i' || kind == 'u') && !calibration.has_gaps() &&
         calibration.polynomials == std::vector<std::vector<double>>{{half, 1}};
}

DType calibrated_type(const Calibration& calibration, DType stored) {
  if (only_changes_sign(calibration, stored))
    return find_dtype(kind_of(stored) == 'u' ? 'i' : 'u', size_of(stored)).value();
  return calibration.empty() ? stored : promote_to_floating(stored, stored);
}

// A marker's text may have more digits than a float holds, and is often the lowest float rounded outwards.
double as_stored(double marker, DType stored) {
  if (stored != DType::kFloat32 || !std::isfinite(marker)) return marker;
  return static_cast<float>(std::clamp<double>(marker, -kHighest<float>, kHighest<float>));
}

void calibrate_run(const Calibration& calibration, DType stored, std::span<double> values, Index first) {
  const double lowest = as_stored(calibration.lowest, stored);
  const double highest = as_stored(calibration.highest, stored);
  for (const double given : calibration.missing) {
    const double marker = as_stored(given, stored);
    for (double& value : values) value = value == marker ? NAN : value;
  }
  if (lowest > -HUGE_VAL || highest < HUGE_VAL) {
    for (double& value : values) value = value < lowest || value > highest ? NAN : value;
  }
  const Index channels = std::ssize(calibration.polynomials);
  for (Index channel = 0; channel < channels; ++channel) {
    const std::vector<double>& polynomial = calibration.polynomials[channel];
    for (Index i = modulo(channel - first, channels); i < std::ssize(values); i += channels) {
      double sum = polynomial.back();
      for (size_t power = polynomial.size() - 1; power-- > 0;) sum = sum * values[i] + polynomial[power];
      values[i] = sum;
    }
  }
}

}  // namespace

void Calibration::set_scaling(double scale, double offset) {
  if (scale != 1 || offset != 0) polynomials = {{offset, scale}};
}

void flip_signs(std::span<std::byte> integers, Index size) {
  for (Index top = size - 1; top < std::ssize(integers); top += size) integers[top] ^= std::byte{0x80};
}

Spec calibrated_spec(Spec stored, Calibration& calibration, const InputFile& file, const Reading& reading) {
  if (reading.settings.stored && !calibration.empty()) reading.leave_out("its scaling or no-data value");
  if (reading.settings.stored || stored.dtype == DType::kBool) calibration = {};
  if (is_complex(stored.dtype) && !calibration.polynomials.empty())
    file.reject(
        "has a scale or an offset for complex values, which gpukit does not apply. --stored gives the values as they "
        "are stored.");
  if (is_complex(stored.dtype)) calibration = {};
  Metadata& meaning = stored.metadata;
  if (!calibration.missing.empty()) meaning.no_data = calibration.missing[0];
  if (calibration.polynomials.empty()) {
    meaning.levels.depth = from_file(stored, "").metadata.levels.depth;
    if (meaning.no_data && !is_floating(stored.dtype)) meaning.origin.integer_type = stored.dtype;
  } else {
    meaning.levels = {};
    if (!only_changes_sign(calibration, stored.dtype))
      reading.note(file, "its stored scale and offset were applied. --stored gives the values as they are stored.");
  }
  if (meaning.no_data && !std::isnan(*meaning.no_data)) {
    reading.note(file, fmt::format("its no-data value, {}, was read as NaN. --stored keeps it.", *meaning.no_data));
  } else if (!meaning.no_data && calibration.has_gaps()) {
    reading.note(file, "values outside its valid range were read as NaN. --stored keeps them.");
  }
  stored.dtype = calibrated_type(calibration, stored.dtype);
  return stored;
}

void calibrate(const Calibration& calibration, DType stored, const std::byte* from, std::byte* to, Index count) {
  if (only_changes_sign(calibration, stored)) {
    std::copy_n(from, count * size_of(stored), to);
    return flip_signs({to, static_cast<size_t>(count * size_of(stored))}, size_of(stored));
  }
  constexpr Index kRun = 2048;  // stays in the first-level cache
  std::vector<double> run(static_cast<size_t>(std::min(kRun, count)));
  for (Index first = 0; first < count; first += kRun) {
    const std::span values(run.data(), static_cast<size_t>(std::min(kRun, count - first)));
    visit(stored, [&]<class T>(T) {
      if constexpr (!kIsComplex<T>)
        std::transform(reinterpret_cast<const T*>(from) + first,
                       reinterpret_cast<const T*>(from) + first + values.size(), values.begin(),
                       [](T value) { return convert<double>(value); });
    });
    calibrate_run(calibration, stored, values, first);
    visit_real(calibrated_type(calibration, stored), [&]<class T>(T) {
      std::ranges::transform(values, reinterpret_cast<T*>(to) + first,
                             [](double value) { return static_cast<T>(value); });
    });
  }
}

Array calibrated(Array stored, const Calibration& calibration, const Workspace& host) {
  if (calibration.empty()) return stored;
  Array result = host.allocate(stored.spec.with(calibrated_type(calibration, stored.dtype())));
  const Index channels = std::max<Index>(std::ssize(calibration.polynomials), 1);
  host.workers.for_ranges(stored.spec.stored(), kGrain * channels, [&](Index begin, Index end) {
    calibrate(calibration, stored.dtype(), stored.data() + begin * size_of(stored.dtype()),
              result.data() + begin * size_of(result.dtype()), end - begin);
  });
  return result;
}

}  // namespace gpukit::io
