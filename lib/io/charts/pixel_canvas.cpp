#include <algorithm>
#include <utility>

#include "lib/io/charts/canvas.hpp"

namespace gpukit::io {
namespace {

class PixelCanvas final : public Canvas {
 public:
  explicit PixelCanvas(Array& page) : pixels_(page.data<std::uint8_t>()) {}

  void fill(const PageArea& area, unsigned colour) override {
    for (Index y = area.top; y < area.bottom(); ++y) {
      for (Index x = area.left; x < area.right(); ++x) blend(x, y, colour, 1);
    }
  }

  // The pieces of one line overlap, so each pixel takes the most that any of them covers.
  void stroke(std::span<const PlotPoint> points, unsigned colour, double width) override {
    covered_.resize(kPageWidth * kPageHeight);
    for (size_t i = 0; i < points.size(); ++i) {
      if (points[i].is_gap()) continue;
      cover(points[i], i + 1 < points.size() && !points[i + 1].is_gap() ? points[i + 1] : points[i], width / 2);
    }
    for (const Index pixel : std::exchange(touched_, {}))
      blend(pixel % kPageWidth, pixel / kPageWidth, colour, std::exchange(covered_[pixel], 0));
  }

  void write(const Label& label) override {
    for_lettered_pixels(label, [&](Index x, Index y, double share) { blend(x, y, 0, share); });
  }

  void paste(const PageArea& area, const Array& colours) override {
    for (Index y = 0; y < area.height; ++y) {
      std::copy_n(colours.data<std::uint8_t>() + 3 * y * area.width, 3 * area.width,
                  pixels_ + 3 * ((area.top + y) * kPageWidth + area.left));
    }
  }

 private:
  static bool is_on_page(Index x, Index y) { return x >= 0 && y >= 0 && x < kPageWidth && y < kPageHeight; }

  void blend(Index x, Index y, unsigned colour, double share) {
    for (int c = 0; c < 3 && is_on_page(x, y); ++c) {
      std::uint8_t& level = pixels_[3 * (y * kPageWidth + x) + c];
      level = static_cast<std::uint8_t>(std::lround(std::lerp(level, colour >> (16 - 8 * c) & 0xffU, share)));
    }
  }

  // Visits a band of pixels along the piece's longer extent, and covers each by its distance from the piece.
  void cover(PlotPoint from, PlotPoint to, double radius) {
    const bool steep = std::abs(to.y - from.y) > std::abs(to.x - from.x);
    if (steep) std::tie(from, to) = std::pair(PlotPoint{from.y, from.x}, PlotPoint{to.y, to.x});
    if (to.x < from.x) std::swap(from, to);
    const double run = to.x - from.x;
    const double rise = to.y - from.y;
    const double reach = 1.5 * (radius + 1);
    for (auto along = static_cast<Index>(from.x - radius - 1); along <= static_cast<Index>(to.x + radius); ++along) {
      const double x = static_cast<double>(along) + 0.5 - from.x;
      const double middle = from.y + (run > 0 ? rise * std::clamp(x / run, 0.0, 1.0) : 0);
      for (auto across = static_cast<Index>(middle - reach); across <= static_cast<Index>(middle + reach); ++across) {
        const double y = static_cast<double>(across) + 0.5 - from.y;
        const double nearest = run > 0 ? std::clamp((x * run + y * rise) / (run * run + rise * rise), 0.0, 1.0) : 0;
        const double share = radius + 0.5 - std::sqrt(std::pow(x - nearest * run, 2) + std::pow(y - nearest * rise, 2));
        const auto [column, row] = steep ? std::pair(across, along) : std::pair(along, across);
        if (share < 0.01 || !is_on_page(column, row)) continue;
        float& covered = covered_[row * kPageWidth + column];
        if (covered == 0) touched_.push_back(row * kPageWidth + column);
        covered = std::max(covered, static_cast<float>(std::min(share, 1.0)));
      }
    }
  }

  std::uint8_t* pixels_;
  std::vector<float> covered_;  // by the line that is being drawn
  std::vector<Index> touched_;
};

}  // namespace

Array draw_pixels(const Drawing& draw, const Workspace& host) {
  Array page = host.allocate(page_spec());
  std::fill_n(page.data<std::uint8_t>(), page.spec.stored(), UINT8_MAX);
  PixelCanvas canvas(page);
  draw(canvas);
  return page;
}

}  // namespace gpukit::io
