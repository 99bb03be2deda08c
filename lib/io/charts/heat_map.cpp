#include "lib/io/charts/heat_map.hpp"

#include <algorithm>
#include <utility>

#include "lib/io/charts/axes.hpp"

namespace gpukit::io {
namespace {

// The cells from `first` to `end` that a pixel covers: one at least.
std::pair<Index, Index> cells_of(Index pixel, Index pixels, Index cells) {
  if (cells < pixels) return {(2 * pixel + 1) * cells / (2 * pixels), (2 * pixel + 1) * cells / (2 * pixels) + 1};
  return {pixel * cells / pixels, (pixel + 1) * cells / pixels};
}

// A matrix keeps its proportions, unless it is very tall or very wide.
PageArea area_for(const Spec& spec) {
  if (spec.metadata.chart->kind == Chart::Kind::kSpectrogram) return kPlotArea;
  const Chart& chart = *spec.metadata.chart;
  const double cell = chart.across.unit == chart.up.unit ? std::abs(chart.across.step / chart.up.step) : 1;
  const double width =
      kPlotArea.height * cell * static_cast<double>(spec.shape[1]) / static_cast<double>(spec.shape[0]);
  const auto fitted = static_cast<Index>(std::clamp<double>(width, kPlotArea.height / 2.0, kPlotArea.width));
  return {kPlotArea.left + (kPlotArea.width - fitted) / 2, kPlotArea.top, fitted, kPlotArea.height};
}

// Levels in decibels span 90 at most, and begin where the noise does.
ToneRange range_for(const Array& pixels, const Chart& chart, const Tone& tone, const Workers& workers) {
  ToneRange range = tone.range.value_or(ToneRange{chart.decibels ? 20.0 : 0.0, 100});
  if (range.percentiles) range = values_at(pixels, range, workers);
  if (!tone.range && chart.decibels) range.low = std::max(range.low, range.high - 90);
  if (range.low == range.high) range.high += std::max(1.0, std::abs(range.high));
  return range;
}

// From the edge of the first of so many cells to that of the last.
std::pair<double, double> ends_of(const ChartAxis& axis, Index cells) {
  return {axis.first - axis.step / 2, axis.first + axis.step * (static_cast<double>(cells) - 0.5)};
}

}  // namespace

HeatMap::HeatMap(const Spec& spec)
    : spec_(spec), chart_(*spec_.metadata.chart), area_(area_for(spec)), pixels_(area_.width * area_.height, NAN) {}

// A pixel shows the greatest of its cells and channels, so that no click or tone is lost.
void HeatMap::add(const Region& part, const Workers& workers) {
  const Index rows = spec_.shape[0];
  const Box& box = part.box;
  const Index channels = element_count(std::span(box.extent).subspan(2));
  const gpukit::Elements cells{part.values, spec_.dtype};
  if (!chart_.shows_peaks && box.begin.size() > 2 && box.begin[2] > 0) return;
  workers.for_ranges(area_.height, 1, [&](Index y, Index /*end*/) {
    const auto [low, high] =
        cells_of(chart_.kind == Chart::Kind::kHeatMap ? y : area_.height - 1 - y, area_.height, rows);
    std::pair<Index, Index> columns{-1, -1};
    double greatest = NAN;
    const auto take_in = [](double& held, double value) { held = value > held || std::isnan(held) ? value : held; };
    for (Index x = 0; x < area_.width; ++x) {
      const auto [first, last] = cells_of(x, area_.width, spec_.shape[1]);
      const Index begin = std::max<Index>(first - box.begin[1], 0) * channels;
      const Index end =
          std::min(chart_.shows_peaks ? (last - box.begin[1]) * channels : (first - box.begin[1]) * channels + 1,
                   box.extent[1] * channels);
      const bool repeats = std::exchange(columns, {first, last}) == std::pair(first, last);
      if (!repeats) greatest = NAN;
      for (Index shown = low; shown < (chart_.shows_peaks ? high : low + 1) && begin < end && !repeats; ++shown) {
        const Index row = (chart_.two_sided ? (shown + (rows + 1) / 2) % rows : shown) - box.begin[0];
        for (Index i = begin; i < end && row >= 0 && row < box.extent[0]; ++i)
          take_in(greatest, cells[row * box.extent[1] * channels + i]);
      }
      take_in(pixels_[y * area_.width + x], greatest - chart_.full_scale);
    }
  });
}

void HeatMap::draw(Canvas& canvas, const Tone& given, const Workspace& host) {
  const auto as_array = [](const std::vector<double>& values, const PageArea& area) {
    return borrowed({DType::kFloat64, {area.height, area.width, 1}}, nullptr,
                    reinterpret_cast<const std::byte*>(values.data()));
  };
  const bool spectrogram = chart_.kind == Chart::Kind::kSpectrogram;
  const ToneRange range = range_for(as_array(pixels_, area_), chart_, given, host.workers);
  const char* const usual_colours = !spectrogram ? "viridis" : chart_.shows_peaks ? "magma" : "diverging";
  const Tone tone{range, given.colormap.value_or(parse_choice(colormap_choices(), usual_colours))};
  Array colours = to_picture(as_array(pixels_, area_), tone, DType::kUint8, host).picture;
  for (size_t i = 0; i < pixels_.size() && !spectrogram; ++i) {
    if (std::isnan(pixels_[i])) std::fill_n(colours.data<std::uint8_t>() + 3 * i, 3, UINT8_MAX);
  }
  if (spectrogram && std::ranges::any_of(pixels_, [](double value) { return std::isnan(value); }))
    host.log->note("frames that hold NaN have the chart's lowest colour.");
  if (spec_.rank() > 2)
    host.log->note(
        fmt::format("the chart shows {} channels at once. For a table, --columns picks one.", spec_.shape[2]));
  canvas.paste(area_, colours);
  draw_frame(canvas, area_, chart_.title);
  const auto [left, right] = ends_of(chart_.across, spec_.shape[1]);
  const auto [first, last] = ends_of(chart_.up, spec_.shape[0]);
  PageAxis(chart_.across, left, right, area_, PageSide::kBottom).draw(canvas, false);
  PageAxis(chart_.up, spectrogram ? first : last, spectrogram ? last : first, area_, PageSide::kLeft)
      .draw(canvas, false);

  const PageArea bar{area_.right() + 26, area_.top, 22, area_.height};
  std::vector<double> ramp;
  for (Index y = 0; y < bar.height; ++y)
    ramp.insert(ramp.end(), bar.width,
                std::lerp(range.high, range.low, (static_cast<double>(y) + 0.5) / static_cast<double>(bar.height)));
  canvas.paste(bar, to_picture(as_array(ramp, bar), tone, DType::kUint8, host).picture);
  draw_frame(canvas, bar);
  PageAxis({chart_.quantity}, range.low, range.high, bar, PageSide::kRight).draw(canvas, false);
}

}  // namespace gpukit::io
