#include "cmd/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/core/text.hpp"

namespace gpukit {
namespace {

struct Point {
  size_t attempt;  // from 1
  double iteration;
  double residual;
};

constexpr double kLeft = 80;
constexpr double kTop = 20;
constexpr double kWidth = 560;
constexpr double kHeight = 380;

// Every text in the plot is gpukit's own.
std::string text(double x, double y, std::string_view anchor, std::string_view words, std::string_view more = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" {}>{}</text>\n", x, y, anchor, more, words);
}

std::string rule(double x, double y, double across, double down) {
  return fmt::format("<path d=\"M{:.1f} {:.1f}l{} {}\" stroke=\"#ddd\"/>\n", x, y, across, down);
}

std::string plot(std::vector<Point> points, const Records& attempts) {
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
  constexpr size_t kMostNamed = 18;
  std::erase_if(points, [](const Point& p) { return !std::isfinite(p.residual); });
  double last = 1;
  double high = 0;
  double low = -1;
  for (Point& p : points) {
    p.residual = std::log10(std::max(p.residual, 1e-20));
    last = std::max(last, p.iteration);
    high = std::max(high, std::ceil(p.residual));
    low = std::min(low, std::floor(p.residual));
  }
  const auto x = [&](double iteration) { return kLeft + kWidth * iteration / last; };
  const auto y = [&](double power) { return kTop + kHeight * (high - power) / (high - low); };

  std::string svg =
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"860\" height=\"460\" font-family=\"sans-serif\" "
      "font-size=\"13\">\n"
      "<rect width=\"860\" height=\"460\" fill=\"white\"/>\n";
  for (auto power = static_cast<int>(high); power >= low; power -= 1 + static_cast<int>(high - low) / 14)
    svg += rule(kLeft, y(power), kWidth, 0) + text(kLeft - 8, y(power) + 4, "end", fmt::format("1e{}", power));
  Index step = 1;
  for (int i = 0; static_cast<double>(8 * step) < last; ++i) step = i % 3 == 1 ? step * 5 / 2 : step * 2;
  for (Index i = 0; i <= static_cast<Index>(last); i += step)
    svg += rule(x(static_cast<double>(i)), kTop, 0, kHeight) +
           text(x(static_cast<double>(i)), kTop + kHeight + 18, "middle", std::to_string(i));
  svg += text(kLeft + kWidth / 2, kTop + kHeight + 44, "middle", "Iteration");
  svg += text(-kTop - kHeight / 2, 22, "middle", "Residual |b - Ax| / |b|", "transform=\"rotate(-90)\"");

  for (size_t i = 0; i < points.size();) {
    const size_t attempt = points[i].attempt;
    const std::string_view colour = kColours.at((attempt - 1) % kColours.size());
    svg += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="1.5" points=")", colour);
    for (; i < points.size() && points[i].attempt == attempt; ++i)
      svg += fmt::format("{:.1f},{:.1f} ", x(points[i].iteration), y(points[i].residual));
    svg += fmt::format("\"/>\n<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"/>\n", x(points[i - 1].iteration),
                       y(points[i - 1].residual), colour);
    if (attempt <= kMostNamed)
      svg +=
          text(kLeft + kWidth + 20, kTop + 20 * static_cast<double>(attempt), "start",
               fmt::format("{}. {}", attempt, std::get<std::string>(find_fact(attempts.list.at(attempt - 1), "title"))),
               fmt::format("fill=\"{}\"", colour));
  }
  return svg + "</svg>\n";
}

}  // namespace

void write_history(Facts& result, io::OutputFile& file) {
  const Fact history = find_fact(result, "history");
  const Rows* const rows = std::get_if<Rows>(&history);
  if (rows == nullptr) return;
  std::erase_if(result, [](const auto& fact) { return fact.first == "history"; });
  std::vector<Point> points;
  for (size_t i = 0; i < rows->values.size(); i += 3)
    points.push_back({static_cast<size_t>(rows->values[i]), rows->values[i + 1], rows->values[i + 2]});
  const std::string name = lower_case(file.name());
  if (name.ends_with(".svg")) {
    file.append(plot(points, std::get<Records>(find_fact(result, "attempts"))));
  } else {
    const std::string separator = name.ends_with(".tsv") ? "\t" : ",";
    std::string table = join(rows->columns, separator) + "\n";
    for (const Point& p : points)
      table += fmt::format("{1}{0}{2}{0}{3:.6e}\n", separator, p.attempt, p.iteration, p.residual);
    file.append(table);
  }
  file.commit();
}

}  // namespace gpukit
