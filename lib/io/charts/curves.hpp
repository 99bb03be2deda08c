// Charts of lines, points and bars.
#pragma once

#include "lib/core/chart.hpp"
#include "lib/io/charts/canvas.hpp"

namespace gpukit::io {

// For the commands that plot their own reports. The points are values, on logarithmic axes too.
struct Curve {
  std::string name;
  std::vector<PlotPoint> points;
};
Drawing line_plot(ChartAxis across, ChartAxis up, std::vector<Curve> curves);

// `values` is what the chart's kind says, on the host: a table of float64, or ink.
void draw_curves(Canvas& canvas, const Chart& chart, const Array& values);

}  // namespace gpukit::io
