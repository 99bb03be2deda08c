// What a chart is drawn on: pixels, or SVG. Positions are in pixels, from the top left corner.
#pragma once

#include <span>

#include "kernels/plot/ink.hpp"
#include "lib/device/workspace.hpp"
#include "lib/io/charts/lettering.hpp"

namespace gpukit::io {

constexpr Index kPageWidth = 1280;
constexpr Index kPageHeight = 640;

struct PageArea {
  Index left;
  Index top;
  Index width;
  Index height;

  [[nodiscard]] Index right() const { return left + width; }
  [[nodiscard]] Index bottom() const { return top + height; }
};

// Colours are 0xRRGGBB.
class Canvas {
 public:
  virtual ~Canvas() = default;

  virtual void fill(const PageArea& area, unsigned colour) = 0;

  // Joins the points, but for those that are gaps. A point between two gaps is a dot.
  virtual void stroke(std::span<const PlotPoint> points, unsigned colour, double width) = 0;

  virtual void write(const Label& label) = 0;

  // `colours` has three bytes for each of the area's pixels.
  virtual void paste(const PageArea& area, const Array& colours) = 0;
};

// Each gives `draw` a white page. The first returns it as H x W x 3 bytes; the second puts its pages one above another.
using Drawing = std::function<void(Canvas&)>;
Array draw_pixels(const Drawing& draw, const Workspace& host);
std::string draw_svg(std::span<const Drawing> pages);

inline Spec page_spec() {
  return {DType::kUint8, {kPageHeight, kPageWidth, 3}, std::nullopt, {.dims = "YXC", .levels = {DType::kUint8}}};
}

}  // namespace gpukit::io
