// A plot of many points is reduced to the cells that its curves pass through. Every point marks one, so no peak is
// lost.
#pragma once

#include "kernels/common/atomics.hpp"
#include "kernels/common/element.hpp"

namespace gpukit {

// On a logarithmic axis, positions are logarithms to base 10.
struct PlotPoint {
  double x;
  double y;

  [[nodiscard]] GPUKIT_PORTABLE bool is_gap() const { return !std::isfinite(x) || !std::isfinite(y); }
};

struct PlotLimits {
  PlotPoint least{HUGE_VAL, HUGE_VAL};
  PlotPoint most{-HUGE_VAL, -HUGE_VAL};

  GPUKIT_PORTABLE void take_in(const PlotPoint& point) {
    if (point.is_gap()) return;
    least = {smaller(least.x, point.x), smaller(least.y, point.y)};
    most = {larger(most.x, point.x), larger(most.y, point.y)};
  }
};

// The cells divide the limits evenly, and are about half a pixel wide.
struct Ink {
  static constexpr int kWidth = 2304;
  static constexpr int kHeight = 1088;
  static constexpr int kMostCurves = 255;

  PlotLimits limits;
  std::uint8_t cells[kWidth][kHeight];  // the number, from 1, of the last curve that passes through; from the bottom up
};

// One curve of a table whose rows are `pitch` elements apart.
struct CurvePoints {
  static constexpr Index kRowNumber = -1;
  Elements table;
  Index rows;
  Index pitch;
  Index x_column;  // or kRowNumber, which counts from `first_row` and is then scaled
  Index y_column;
  Index first_row;
  double x_origin;
  double x_step;
  bool log_x;
  bool log_y;

  [[nodiscard]] GPUKIT_PORTABLE PlotPoint values(Index row) const {
    return {x_column == kRowNumber ? x_origin + static_cast<double>(first_row + row) * x_step
                                   : table[row * pitch + x_column],
            table[row * pitch + y_column]};
  }
  [[nodiscard]] GPUKIT_PORTABLE PlotPoint position(Index row) const {
    const PlotPoint point = values(row);
    return {log_x ? std::log10(point.x) : point.x, log_y ? std::log10(point.y) : point.y};
  }
};

// Into the table of a small plot. An index is a row.
struct CopyCurve {
  CurvePoints curve;
  Index columns;
  Index column;
  double* out;

  GPUKIT_PORTABLE void operator()(Index row) const {
    const PlotPoint point = curve.values(row);
    out[row * columns] = point.x;
    out[row * columns + column] = point.y;
  }
};

// In these two, an index is a run of so many rows.
struct FindLimits {
  static constexpr bool kLongCalls = true;
  CurvePoints curve;
  Index run;
  bool first_curve;
  PlotLimits* limits;  // of each run

  GPUKIT_PORTABLE void operator()(Index index) const {
    PlotLimits own = first_curve ? PlotLimits() : limits[index];
    for (Index row = index * run; row < smaller((index + 1) * run, curve.rows); ++row) own.take_in(curve.position(row));
    limits[index] = own;
  }
};

// A line stays in one column of cells for many points, so only the span that it covers there is marked.
struct MarkCurve {
  static constexpr bool kLongCalls = true;
  CurvePoints curve;
  Index run;
  bool joins;
  PlotLimits limits;
  std::uint8_t number;
  Ink* ink;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Scale across(limits.least.x, limits.most.x, Ink::kWidth);
    const Scale up(limits.least.y, limits.most.y, Ink::kHeight);
    PlotPoint last{NAN, NAN};  // in cells
    double low = 0;            // of the span
    double high = 0;
    for (Index row = index * run; row < smaller((index + 1) * run + 1, curve.rows); ++row) {
      const PlotPoint position = curve.position(row);
      const PlotPoint next = position.is_gap() ? position : PlotPoint{across(position.x), up(position.y)};
      if (last.is_gap() || next.is_gap() || !joins) {
        if (!last.is_gap()) mark(static_cast<int>(last.x), low, high);
        low = high = next.y;
      } else {
        const int target = static_cast<int>(next.x);
        for (int column = static_cast<int>(last.x); column != target; column += column < target ? 1 : -1) {
          const double edge = column < target ? column + 1 : column;
          const double y = last.y + (next.y - last.y) * (edge - last.x) / (next.x - last.x);
          mark(column, smaller(low, y), larger(high, y));
          low = high = y;
        }
        low = smaller(low, next.y);
        high = larger(high, next.y);
      }
      last = next;
    }
    if (!last.is_gap()) mark(static_cast<int>(last.x), low, high);
  }

 private:
  // From a position to cells. Halves keep the widest range finite, and a range of one value lies in the middle.
  struct Scale {
    double start;
    double span;
    double cells;

    GPUKIT_PORTABLE Scale(double least, double most, int count)
        : start(least / 2), span(most / 2 - start), cells(count - 1e-6) {}
    GPUKIT_PORTABLE double operator()(double position) const {
      return (span > 0 ? smaller(larger((position / 2 - start) / span, 0.0), 1.0) : 0.5) * cells;
    }
  };

  GPUKIT_PORTABLE void mark(int column, double low, double high) const {
    for (int cell = static_cast<int>(low); cell <= static_cast<int>(high); ++cell) {
      if (atomic_read(&ink->cells[column][cell]) != number) atomic_write(&ink->cells[column][cell], number);
    }
  }
};

}  // namespace gpukit
