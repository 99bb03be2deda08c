#include "lib/io/text/table_rows.hpp"

#include <algorithm>
#include <cmath>

#include "lib/arrays/conversion.hpp"
#include "lib/core/derive.hpp"

namespace gpukit::io {
namespace {

template <class T>
bool is_gap(T value) {
  return std::isnan(magnitude(value));
}

template <class T>
void fill_with_means(T* values, Index rows, Index width) {
  for (Index column = 0; column < width; ++column) {
    Complex<long double> sum{};
    long double count = 0;
    for (Index row = 0; row < rows; ++row) {
      if (is_gap(values[row * width + column])) continue;
      const auto value = convert<Complex<double>>(values[row * width + column]);
      sum = {sum.re + value.re, sum.im + value.im};
      ++count;
    }
    const Complex<double> mean{static_cast<double>(sum.re / count), static_cast<double>(sum.im / count)};
    for (Index row = 0; row < rows; ++row) {
      if (is_gap(values[row * width + column])) values[row * width + column] = convert<T>(mean);
    }
  }
}

template <class T>
Index treat(Array& table, Missing treatment) {
  T* const values = table.data<T>();
  const Index rows = table.shape()[0];
  const Index width = table.spec.rank() > 1 ? table.shape()[1] : 1;
  std::vector<Index> whole;
  for (Index row = 0; row < rows; ++row) {
    if (std::none_of(values + row * width, values + (row + 1) * width, is_gap<T>)) {
      whole.push_back(row);
    } else if (treatment == Missing::kDrop) {
      table.spec.metadata.dropped_rows.push_back(row);
    }
  }
  if (treatment == Missing::kMean) {
    fill_with_means(values, rows, width);
  } else {
    for (Index row = 0; row < std::ssize(whole); ++row) {
      if (whole[row] > row) std::copy_n(values + whole[row] * width, width, values + row * width);
    }
    table.spec.shape[0] = std::ssize(whole);
    table.spec.metadata.row_names = rows_picked(table.spec.metadata.row_names, whole);
  }
  return rows - std::ssize(whole);
}

}  // namespace

bool ends_in_sums(const Array& table) {
  const Index rows = table.shape()[0];
  const Index width = table.spec.stored() / std::max<Index>(rows, 1);
  Index sums = 0;
  for (Index column = 0; column < width && rows > 2; ++column) {
    const double last = table.at((rows - 1) * width + column).re;
    double sum = 0;
    double size = 0;
    for (Index row = 0; row + 1 < rows && !std::isnan(last); ++row) {
      const double value = table.at(row * width + column).re;
      sum += std::isnan(value) ? 0 : value;
      size += std::isnan(value) ? 0 : std::abs(value);
    }
    if (std::abs(sum - last) > 1e-3 * size) return false;
    sums += std::isnan(last) ? 0 : 1;
  }
  return sums > 0;
}

void treat_missing(Array& table, const InputFile& file, const Reading& reading) {
  const Missing treatment = reading.settings.table.missing;
  if (treatment == Missing::kKeep || !is_floating(table.dtype())) return;
  if (table.dtype() == DType::kFloat16) table = cast_array(table, DType::kFloat32, reading.host);
  const Index rows = visit_floating(table.dtype(), [&]<class T>(T) { return treat<T>(table, treatment); });
  if (rows == 0) return;
  reading.note(file, fmt::format("{} row(s) had missing values, and were {}.", rows,
                                 treatment == Missing::kDrop ? "left out" : "filled with the columns' means"));
  reading.leave_out("which values are missing");
}

}  // namespace gpukit::io
