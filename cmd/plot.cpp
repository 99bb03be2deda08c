#include "cmd/plot.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstdint>

namespace gpukit {
namespace {

constexpr double kLeft = 80;
constexpr double kTop = 20;
constexpr double kWidth = 560;
constexpr double kHeight = 380;

std::string text(double x, double y, std::string_view anchor, std::string_view words, std::string_view more = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" {}>{}</text>\n", x, y, anchor, more, words);
}

std::string rule(double x, double y, double across, double down) {
  return fmt::format("<path d=\"M{:.1f} {:.1f}l{} {}\" stroke=\"#ddd\"/>\n", x, y, across, down);
}

}  // namespace

PlotAxis linear_axis(std::string label, double high) {
  PlotAxis axis{std::move(label), 0, std::fmax(high, 1)};
  std::int64_t step = 1;
  for (int i = 0; static_cast<double>(8 * step) < high; ++i) step = i % 3 == 1 ? step * 5 / 2 : step * 2;
  for (std::int64_t i = 0; i <= static_cast<std::int64_t>(axis.high); i += step)
    axis.ticks.emplace_back(i, std::to_string(i));
  return axis;
}

PlotAxis decade_axis(std::string label, double low, double high) {
  PlotAxis axis{std::move(label), std::floor(low), std::fmax(std::ceil(high), std::floor(low) + 1)};
  const auto last = static_cast<int>(axis.low);
  const int step = 1 + static_cast<int>(axis.high - axis.low) / 14;
  for (auto power = static_cast<int>(axis.high); power >= last; power -= step)
    axis.ticks.emplace_back(power, std::abs(power) <= 4 && axis.low >= -4 ? fmt::format("{:g}", std::pow(10, power))
                                                                          : fmt::format("1e{}", power));
  return axis;
}

std::string plot(const PlotAxis& across, const PlotAxis& up, const std::vector<Curve>& curves) {
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#888"};
  constexpr size_t kMostNamed = 20;
  const auto x = [&](double value) { return kLeft + kWidth * (value - across.low) / (across.high - across.low); };
  const auto y = [&](double value) { return kTop + kHeight * (up.high - value) / (up.high - up.low); };
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="860" height="460" font-family="sans-serif" font-size="13">
<rect width="860" height="460" fill="white"/>
)";
  for (const auto& [at, name] : up.ticks)
    svg += rule(kLeft, y(at), kWidth, 0) + text(kLeft - 8, y(at) + 4, "end", name);
  for (const auto& [at, name] : across.ticks)
    svg += rule(x(at), kTop, 0, kHeight) + text(x(at), kTop + kHeight + 18, "middle", name);
  svg += text(kLeft + kWidth / 2, kTop + kHeight + 44, "middle", across.label);
  svg += text(-kTop - kHeight / 2, 22, "middle", up.label, "transform=\"rotate(-90)\"");
  for (size_t i = 0; i < curves.size(); ++i) {
    const auto& points = curves[i].points;
    const std::string_view colour = kColours.at(i % kColours.size());
    if (i < kMostNamed)
      svg += text(kLeft + kWidth + 20, kTop + 20 * static_cast<double>(i + 1), "start", curves[i].name,
                  fmt::format("fill=\"{}\"", colour));
    if (points.empty()) continue;
    svg += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="1.5" points=")", colour);
    for (const auto& [first, second] : points) svg += fmt::format("{:.1f},{:.1f} ", x(first), y(second));
    svg += fmt::format("\"/>\n<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"/>\n", x(points.back().first),
                       y(points.back().second), colour);
  }
  return svg + "</svg>\n";
}

std::string one_above_another(const std::vector<std::string>& plots) {
  std::string svg =
      fmt::format("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"860\" height=\"{}\">\n", 460 * plots.size());
  for (size_t i = 0; i < plots.size(); ++i)
    svg += fmt::format("<g transform=\"translate(0 {})\">\n{}</g>\n", 460 * i, plots[i]);
  return svg + "</svg>\n";
}

}  // namespace gpukit
