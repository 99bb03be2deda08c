// The frame that all charts share: axes with round ticks, their names and units, and a title.
#pragma once

#include "lib/core/chart.hpp"
#include "lib/io/charts/canvas.hpp"

namespace gpukit::io {

// Where a chart's values are drawn, unless a legend or a matrix's shape asks for another width.
constexpr PageArea kPlotArea{90, 24, 1024, 544};

enum class PageSide : std::uint8_t { kBottom, kLeft, kRight };

// An axis along one side of an area. Its positions run from `from`, at the left or the bottom, to `to`. On a
// logarithmic axis they are logarithms to base 10.
class PageAxis {
 public:
  PageAxis(ChartAxis axis, double from, double to, const PageArea& area, PageSide side)
      : axis_(std::move(axis)), from_(from), to_(to), area_(area), side_(side) {}

  // Round the positions from `least` to `most`, with `margin` times as much beyond either. There may be one or none.
  static PageAxis around(ChartAxis axis, double least, double most, double margin, const PageArea& area, PageSide side);

  [[nodiscard]] double pixel_of(double position) const;
  [[nodiscard]] double start() const { return from_; }

  // With `grid`, a pale line crosses the area at each tick.
  void draw(Canvas& canvas, bool grid) const;

 private:
  struct Tick {
    double position;
    std::string text;
  };
  struct Ticks {
    std::vector<Tick> list;
    std::string label;
  };

  [[nodiscard]] Index most_ticks() const { return side_ == PageSide::kBottom ? area_.width / 90 : area_.height / 44; }
  [[nodiscard]] Ticks linear_ticks(double least, double most) const;
  [[nodiscard]] Ticks logarithmic_ticks(double least, double most) const;

  ChartAxis axis_;
  double from_;
  double to_;
  PageArea area_;
  PageSide side_;
};

// A line round the area, and the title above it.
void draw_frame(Canvas& canvas, const PageArea& area, const std::string& title = "");

}  // namespace gpukit::io
