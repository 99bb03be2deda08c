// A table must hold the very values. Limits must be those of the points, and each point must lie on ink.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/plot/plot.hpp"

namespace gpukit {
namespace {

// Whether a curve, or a later one, has marked the cell at these shares of the limits, or one next to it.
bool is_on_ink(const Ink& ink, double across, double up, size_t curve) {
  const auto x = static_cast<int>(across * Ink::kWidth);
  const auto y = static_cast<int>(up * Ink::kHeight);
  for (int column = std::max(x - 1, 0); column < std::min(x + 2, Ink::kWidth); ++column) {
    for (int cell = std::max(y - 1, 0); cell < std::min(y + 2, Ink::kHeight); ++cell) {
      if (ink.cells[column][cell] > curve) return true;
    }
  }
  return false;
}

double share_of(long double value, long double least, long double most) {
  return most > least ? static_cast<double>((value - least) / (most - least)) : 0.5;
}

}  // namespace

Check CurvesProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const auto for_points = [&](const auto& use) {
    for (size_t i = 0; i < curves_.size(); ++i) {
      const CurvePoints& curve = curves_[i];
      for (Index row = 0; row < rows(); ++row) {
        if (row % kGrain == 0) workers.check_cancelled();
        const double x = curve.x_column < 0 ? curve.x_origin + curve.x_step * static_cast<double>(curve.first_row + row)
                                            : part_at(*originals[0], row * curve.pitch + curve.x_column);
        const double y = part_at(*originals[0], row * curve.pitch + curve.y_column);
        const bool as_given = gives_ == Gives::kTable;
        use(i, row,
            PlotPoint{curve.log_x && !as_given ? std::log10(x) : x, curve.log_y && !as_given ? std::log10(y) : y});
      }
    }
  };
  double worst = 0;
  const auto compare = [&](double got, double expected) {
    worst = worse(worst,
                  scaled_error(got, expected, std::max({std::abs(expected), std::abs(curves_[0].x_origin), 1e-300})));
  };
  const double tolerance = 16 * epsilon_of(DType::kFloat64);
  if (gives_ == Gives::kTable) {
    for_points([&](size_t curve, Index row, PlotPoint point) {
      compare(result.at(row * output->shape[1]).re, point.x);
      compare(result.at(row * output->shape[1] + 1 + static_cast<Index>(curve)).re, point.y);
    });
    return {worst, tolerance};
  }
  PlotLimits limits = limits_.value_or(PlotLimits());
  if (!limits_) for_points([&](size_t /*curve*/, Index /*row*/, PlotPoint point) { limits.take_in(point); });
  const PlotLimits& got = *result.data<PlotLimits>();
  for (const auto end : {&PlotLimits::least, &PlotLimits::most}) {
    compare((got.*end).x, (limits.*end).x);
    compare((got.*end).y, (limits.*end).y);
  }
  if (gives_ == Gives::kLimits) return {worst, tolerance};
  for_points([&](size_t curve, Index /*row*/, PlotPoint point) {
    if (!point.is_gap() && !is_on_ink(*result.data<Ink>(), share_of(point.x, limits.least.x, limits.most.x),
                                      share_of(point.y, limits.least.y, limits.most.y), curve))
      worst = 1;
  });
  return {worst, tolerance};
}

}  // namespace gpukit
