#include "lib/io/charts/curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lib/io/charts/axes.hpp"

namespace gpukit::io {
namespace {

constexpr PlotPoint kGap{NAN, NAN};
constexpr double kLineWidth = 1.5;
constexpr double kDotWidth = 5;
constexpr double kCrowdedDotWidth = 2.5;

// Okabe and Ito's, which most colour-blind readers can tell apart.
unsigned colour_of(size_t curve) {
  constexpr std::array<unsigned, 8> kColours{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                             0xe69f00, 0x56b4e9, 0x000000, 0x888888};
  return kColours.at(curve % kColours.size());
}

PlotPoint position_of(const Chart& chart, PlotPoint value) {
  return {chart.across.logarithmic ? std::log10(value.x) : value.x,
          chart.up.logarithmic ? std::log10(value.y) : value.y};
}

// Of points that follow each other within a quarter of a pixel's width, only the lowest, the highest and the last show.
std::vector<PlotPoint> thinned(const std::vector<PlotPoint>& line) {
  std::vector<PlotPoint> kept;
  for (auto first = line.begin(); first != line.end();) {
    const auto end = std::find_if(first + 1, line.end(), [&](const PlotPoint& point) {
      return first->is_gap() ? !point.is_gap() : point.is_gap() || std::abs(point.x - first->x) > 0.25;
    });
    const auto [low, high] = std::minmax_element(first, end, [](PlotPoint a, PlotPoint b) { return a.y < b.y; });
    if (end - first <= 4) kept.insert(kept.end(), first, end);
    if (end - first > 4) kept.insert(kept.end(), {*first, *std::min(low, high), *std::max(low, high), *(end - 1)});
    first = end;
  }
  return kept;
}

// The axes and the legend, and then whatever is put on them.
class CurvePage {
 public:
  CurvePage(Canvas& canvas, const Chart& chart, const PlotLimits& limits)
      : canvas_(canvas),
        area_{kPlotArea.left, kPlotArea.top, kPageWidth - 40 - kPlotArea.left - legend_width(chart), kPlotArea.height},
        across_(PageAxis::around(chart.across, limits.least.x, limits.most.x, 0.01, area_, PageSide::kBottom)),
        up_(PageAxis::around(chart.up, limits.least.y, limits.most.y, 0.04, area_, PageSide::kLeft)) {
    across_.draw(canvas, true);
    up_.draw(canvas, true);
    draw_frame(canvas, area_, chart.title);
    if (legend_width(chart) > 0) draw_legend(chart);
  }

  [[nodiscard]] PlotPoint pixel_of(PlotPoint position) const {
    return position.is_gap() ? kGap : PlotPoint{across_.pixel_of(position.x), up_.pixel_of(position.y)};
  }

  // A point that has no neighbour to be joined to gets a dot.
  void add_curve(size_t number, std::vector<PlotPoint> positions, bool joins) {
    constexpr size_t kCrowd = 2000;
    std::vector<PlotPoint> dots;
    for (size_t i = 0; i < positions.size(); ++i) {
      const bool alone =
          (i == 0 || positions[i - 1].is_gap()) && (i + 1 == positions.size() || positions[i + 1].is_gap());
      positions[i] = pixel_of(positions[i]);
      if (!positions[i].is_gap() && (alone || !joins))
        dots.insert(dots.end(), {std::exchange(positions[i], kGap), kGap});
    }
    if (joins) canvas_.stroke(thinned(positions), colour_of(number), kLineWidth);
    if (!dots.empty()) canvas_.stroke(dots, colour_of(number), dots.size() > 2 * kCrowd ? kCrowdedDotWidth : kDotWidth);
  }

  // Bars that share a column of pixels show the highest.
  void add_bars(const std::vector<PlotPoint>& corners, double base) {
    const auto foot = static_cast<Index>(std::lround(up_.pixel_of(std::max(base, up_.start()))));
    std::vector<Index> tops(kPageWidth, foot);
    for (size_t i = 0; i < corners.size(); i += 2) {
      const PlotPoint left = pixel_of(corners[i]);
      const PlotPoint right = pixel_of(corners[i + 1]);
      if (left.is_gap() || right.is_gap() || corners[i].y == base) continue;
      for (Index x = std::lround(left.x); x < std::max(std::lround(right.x), std::lround(left.x) + 1); ++x)
        tops.at(x) = std::min({tops.at(x), Index{std::lround(left.y)}, foot - 1});
    }
    for (auto first = tops.begin(); first != tops.end();) {
      const auto end = std::find_if(first, tops.end(), [&](Index top) { return top != *first; });
      if (*first < foot) canvas_.fill({first - tops.begin(), *first, end - first, foot - *first}, colour_of(0));
      first = end;
    }
  }

 private:
  static constexpr Index kSwatch = 44;  // the room before a name in the legend
  static constexpr Index kLongestName = 300;

  static Index legend_width(const Chart& chart) {
    Index widest = 0;
    for (const std::string& name : chart.curves) widest = std::max(widest, width_of(name));
    return widest == 0 ? 0 : kSwatch + std::clamp<Index>(widest, 80, kLongestName) - 24;
  }

  void draw_legend(const Chart& chart) {
    constexpr Index kRowHeight = 22;
    const auto most_rows = static_cast<size_t>(area_.height / kRowHeight);
    for (size_t i = 0; i < std::min(chart.curves.size(), most_rows); ++i) {
      const Index y = area_.top + kRowHeight * static_cast<Index>(i) + 10;
      if (i + 1 == most_rows && chart.curves.size() > most_rows)
        return canvas_.write({fmt::format("and {} more", chart.curves.size() - i), area_.right() + 14, y, 0});
      canvas_.fill({area_.right() + 14, y - 2, 22, 4}, colour_of(i));
      canvas_.write({fitted_to_width(chart.curves[i], kLongestName), area_.right() + kSwatch, y, 0});
    }
  }

  Canvas& canvas_;
  PageArea area_;
  PageAxis across_;
  PageAxis up_;
};

void draw_positions(Canvas& canvas, const Chart& chart, std::vector<std::vector<PlotPoint>> curves) {
  PlotLimits limits;
  for (std::vector<PlotPoint>& curve : curves) {
    for (PlotPoint& point : curve) limits.take_in(point = position_of(chart, point));
  }
  if (chart.kind == Chart::Kind::kBars) {
    const double base = chart.up.logarithmic ? -HUGE_VAL : 0;
    limits.take_in({limits.least.x, chart.up.logarithmic ? limits.least.y - 0.3 : 0});
    return CurvePage(canvas, chart, limits).add_bars(curves[0], base);
  }
  CurvePage page(canvas, chart, limits);
  for (size_t i = 0; i < curves.size(); ++i) page.add_curve(i, std::move(curves[i]), chart.kind == Chart::Kind::kLines);
}

// Each run of marked cells in a column becomes an upright stroke.
void draw_ink(Canvas& canvas, const Chart& chart, const Ink& ink) {
  const CurvePage page(canvas, chart, ink.limits);
  const PlotPoint least = page.pixel_of(ink.limits.least);
  const PlotPoint most = page.pixel_of(ink.limits.most);
  std::vector<std::vector<PlotPoint>> strokes(chart.curves.size() + 1);
  for (int column = 0; column < Ink::kWidth; ++column) {
    const double x = std::lerp(least.x, most.x, (column + 0.5) / Ink::kWidth);
    const std::span cells(ink.cells[column]);
    const auto height_of = [&](auto cell) {
      return std::lerp(least.y, most.y, (static_cast<double>(cell - cells.begin()) + 0.5) / Ink::kHeight);
    };
    for (auto first = cells.begin(); first != cells.end();) {
      const auto end = std::find_if(first, cells.end(), [&](std::uint8_t number) { return number != *first; });
      std::vector<PlotPoint>& own = strokes.at(*first);
      own.push_back({x, height_of(first)});
      if (end - first > 1) own.push_back({x, height_of(end - 1)});
      own.push_back(kGap);
      first = end;
    }
  }
  for (size_t i = 1; i < strokes.size(); ++i)
    canvas.stroke(strokes[i], colour_of(i - 1), chart.kind == Chart::Kind::kLines ? kLineWidth : kCrowdedDotWidth);
}

}  // namespace

Drawing line_plot(ChartAxis across, ChartAxis up, std::vector<Curve> curves) {
  Chart chart{.across = std::move(across), .up = std::move(up)};
  std::vector<std::vector<PlotPoint>> points;
  for (Curve& curve : curves) {
    chart.curves.push_back(std::move(curve.name));
    points.push_back(std::move(curve.points));
  }
  return [chart, points](Canvas& canvas) { draw_positions(canvas, chart, points); };
}

void draw_curves(Canvas& canvas, const Chart& chart, const Array& values) {
  if (chart.inked) return draw_ink(canvas, chart, *values.data<Ink>());
  const Index columns = values.shape()[1];
  const bool bars = chart.kind == Chart::Kind::kBars;
  std::vector<std::vector<PlotPoint>> curves(static_cast<size_t>(bars ? 1 : columns - 1));
  for (const double* row = values.data<double>(); row < values.data<double>() + values.spec.stored(); row += columns) {
    if (bars) curves[0].insert(curves[0].end(), {{row[0], row[2]}, {row[1], row[2]}});
    for (Index column = 1; column < columns && !bars; ++column) curves[column - 1].push_back({row[0], row[column]});
  }
  draw_positions(canvas, chart, std::move(curves));
}

}  // namespace gpukit::io
