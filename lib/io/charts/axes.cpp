#include "lib/io/charts/axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

namespace gpukit::io {
namespace {

// For a value of at least 1 in the unit that has it. Only these units take one, and seconds no large ones.
std::pair<std::string_view, double> prefix_for(double value, const std::string& unit) {
  constexpr std::array<std::string_view, 8> kPrefixes{"n", "µ", "m", "", "k", "M", "G", "T"};
  constexpr int kPlain = 3;
  if (unit != "Hz" && unit != "s" && unit != "B") return {"", 1};
  const int thousands =
      static_cast<int>(std::clamp(std::floor(std::log10(value) / 3 + 1e-9), -3.0, unit == "s" ? 0.0 : 4.0));
  return {kPrefixes.at(kPlain + thousands), std::pow(1000, thousands)};
}

std::string with_unit(const std::string& name, const std::string& unit) {
  return unit.empty() ? name : fmt::format("{} ({})", name, unit);
}

}  // namespace

PageAxis PageAxis::around(ChartAxis axis, double least, double most, double margin, const PageArea& area,
                          PageSide side) {
  if (least > most) std::tie(least, most) = std::pair(0, 1);
  const double size = std::max(std::abs(least), std::abs(most));
  double beyond = (most / 2 - least / 2) * 2 * margin;
  if (most / 2 - least / 2 <= std::max(size * 1e-14, 1e-300))
    beyond = axis.logarithmic || size < 1e-290 ? 1 : size / 10;
  return {std::move(axis), std::max(least - beyond, -DBL_MAX), std::min(most + beyond, DBL_MAX), area, side};
}

// Halves keep the widest range finite.
double PageAxis::pixel_of(double position) const {
  const double share = (position / 2 - from_ / 2) / (to_ / 2 - from_ / 2);
  return side_ == PageSide::kBottom ? static_cast<double>(area_.left) + share * static_cast<double>(area_.width)
                                    : static_cast<double>(area_.bottom()) - share * static_cast<double>(area_.height);
}

// At multiples of 1, 2 or 5 times a power of ten. Where those would need many digits, the label names a common offset.
PageAxis::Ticks PageAxis::linear_ticks(double least, double most) const {
  const double size = std::max(std::abs(least), std::abs(most));
  const auto [prefix, unit] = prefix_for(size / 2, axis_.unit);
  const double least_step = (most / 2 - least / 2) / static_cast<double>(most_ticks()) * 2;
  const double decade = std::pow(10, std::floor(std::log10(least_step)));
  const double step = decade * (least_step <= decade       ? 1
                                : least_step <= 2 * decade ? 2
                                : least_step <= 5 * decade ? 5
                                                           : 10);
  const double offset = size > 1e5 * step ? std::floor(least / (100 * decade)) * 100 * decade : 0;
  const std::string name =
      offset == 0 ? axis_.name
                  : fmt::format("{} {} {:.15g}", axis_.name, offset > 0 ? "−" : "+", std::abs(offset) / unit);
  const double power = std::floor(std::log10(std::max(std::abs(least - offset), std::abs(most - offset)) / unit));
  Ticks ticks{.label = with_unit(name, std::string(prefix) + axis_.unit)};
  for (Index i = 0; i <= most_ticks(); ++i) {
    const double value = (std::ceil((least - offset) / step) + static_cast<double>(i)) * step + 0.0;
    const bool plain = value == 0 || (power >= -3 && power < 6);
    const std::string text = plain ? fmt::format("{:.6g}", value / unit)
                                   : fmt::format("{:.6g}e{}", value / unit / std::pow(10, power), power);
    if (value + offset <= most) ticks.list.push_back({value + offset, text});
  }
  return ticks;
}

// At powers of ten; at 2 and 5 times those too if there is room; and as on a linear axis if the range is narrow.
PageAxis::Ticks PageAxis::logarithmic_ticks(double least, double most) const {
  if (most - least < 1) {
    Ticks ticks = linear_ticks(std::pow(10, least), std::min(std::pow(10, most), DBL_MAX));
    for (Tick& tick : ticks.list) tick.position = std::log10(tick.position);
    return ticks;
  }
  Ticks ticks{.label = with_unit(axis_.name, axis_.unit)};
  const double room = static_cast<double>(most_ticks()) / (most - least);
  const int step = static_cast<int>(std::ceil(1 / room));
  for (auto power = static_cast<int>(std::floor(least / step)) * step; power <= most; power += step) {
    for (const int digit : room >= 3 ? std::vector{1, 2, 5} : std::vector{1}) {
      const double position = power + std::log10(digit);
      const auto [prefix, unit] = prefix_for(std::pow(10, position), axis_.unit);
      const bool plain = (least > -5 && most < 6) || (unit != 1 && least > -9 && most < 15) || power == 0;
      if (position < least || position > most) continue;
      ticks.list.push_back({position, plain || (axis_.unit == "Hz" && power > 0 && power < 3)
                                          ? fmt::format("{:g}{}", digit * std::pow(10, power) / unit, prefix)
                                          : fmt::format("{}e{}", digit, power)});
    }
  }
  return ticks;
}

void PageAxis::draw(Canvas& canvas, bool grid) const {
  constexpr Index kTick = 5;
  constexpr unsigned kPale = 0xe4e4e4;
  const auto [least, most] = std::minmax(from_, to_);
  const Ticks ticks = axis_.logarithmic ? logarithmic_ticks(least, most) : linear_ticks(least, most);
  for (const Tick& tick : ticks.list) {
    const double place = pixel_of(tick.position);
    if (!std::isfinite(place)) continue;
    if (side_ == PageSide::kBottom) {
      const Index x = std::clamp(static_cast<Index>(place), area_.left, area_.right() - 1);
      if (grid) canvas.fill({x, area_.top, 1, area_.height}, kPale);
      canvas.fill({x, area_.bottom() + 1, 1, kTick}, 0);
      canvas.write({tick.text, x, area_.bottom() + 19});
      continue;
    }
    const Index y = std::clamp(static_cast<Index>(place), area_.top, area_.bottom() - 1);
    const bool left = side_ == PageSide::kLeft;
    if (grid) canvas.fill({area_.left, y, area_.width, 1}, kPale);
    canvas.fill({left ? area_.left - 1 - kTick : area_.right() + 1, y, kTick, 1}, 0);
    canvas.write({tick.text, left ? area_.left - 9 : area_.right() + 9, y, left ? 1.0 : 0.0});
  }
  if (side_ == PageSide::kBottom)
    return canvas.write({fitted_to_width(ticks.label, area_.width), area_.left + area_.width / 2, area_.bottom() + 47});
  canvas.write({fitted_to_width(ticks.label, area_.height),
                side_ == PageSide::kLeft ? area_.left - 79 : area_.right() + 96, area_.top + area_.height / 2, 0.5,
                true});
}

void draw_frame(Canvas& canvas, const PageArea& area, const std::string& title) {
  for (const Index y : {area.top - 1, area.bottom()}) canvas.fill({area.left - 1, y, area.width + 2, 1}, 0);
  for (const Index x : {area.left - 1, area.right()}) canvas.fill({x, area.top, 1, area.height}, 0);
  if (!title.empty()) canvas.write({fitted_to_width(title, kPlotArea.width), area.left + area.width / 2, area.top / 2});
}

}  // namespace gpukit::io
