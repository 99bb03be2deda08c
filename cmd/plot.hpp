// A line plot as SVG. Its texts are gpukit's own, and are not escaped.
#pragma once

#include <string>
#include <vector>

namespace gpukit {

struct PlotAxis {
  std::string label;
  double low;
  double high;
  std::vector<std::pair<double, std::string>> ticks;
};

// From 0, with round ticks.
PlotAxis linear_axis(std::string label, double high);

// For logarithms to base 10.
PlotAxis decade_axis(std::string label, double low, double high);

struct Curve {
  std::string name;
  std::vector<std::pair<double, double>> points;
};

std::string plot(const PlotAxis& across, const PlotAxis& up, const std::vector<Curve>& curves);

std::string one_above_another(const std::vector<std::string>& plots);

}  // namespace gpukit
