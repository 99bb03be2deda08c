#include "lib/io/pictures/chart.hpp"

#include <algorithm>

#include "kernels/common/element.hpp"
#include "lib/io/pictures/lettering.hpp"

namespace gpukit::io {
namespace {

struct Area {
  Index left;
  Index top;
  Index width;
  Index height;
};

constexpr Area kPage{0, 0, 1280, 640};
constexpr Area kPlot{90, 24, 1024, 544};
constexpr Area kBar{1140, kPlot.top, 22, kPlot.height};
constexpr Index kTick = 5;

// The cells from `first` to `end` that a pixel covers: one at least.
std::pair<Index, Index> cells_of(Index pixel, Index pixels, Index cells) {
  if (cells < pixels) return {(2 * pixel + 1) * cells / (2 * pixels), (2 * pixel + 1) * cells / (2 * pixels) + 1};
  return {pixel * cells / pixels, (pixel + 1) * cells / pixels};
}

// A pixel shows the greatest of its cells and channels, so that no click or tone is lost. For signed parts it shows the
// first.
Array fitted_to_plot(const Array& values, const Chart& chart, const Workspace& host) {
  const Index bins = values.shape()[0];
  const Index frames = values.shape()[1];
  const Index channels = values.spec.stored() / bins / frames;
  const Elements cells{values.data(), values.dtype()};
  Array plot = host.allocate({DType::kFloat64, {kPlot.height, kPlot.width, 1}});
  host.workers.for_ranges(plot.spec.stored(), kPlot.width, [&](Index begin, Index end) {
    const auto [low, high] = cells_of(kPlot.height - 1 - begin / kPlot.width, kPlot.height, bins);
    const auto row = [&](Index bin) {
      return (chart.two_sided ? (bin + (bins + 1) / 2) % bins : bin) * frames * channels;
    };
    for (Index pixel = begin; pixel < end; ++pixel) {
      const auto [first, last] = cells_of(pixel - begin, kPlot.width, frames);
      double shown = cells[row(low) + first * channels];
      for (Index bin = low; bin < high && chart.shows_peaks; ++bin) {
        for (Index i = row(bin) + first * channels; i < row(bin) + last * channels; ++i)
          shown = std::fmax(shown, cells[i]);
      }
      plot.data<double>()[pixel] = shown;
    }
  });
  return plot;
}

// Levels span 90 dB at most, and begin where the noise does.
ToneRange range_for(const Array& plot, const Chart& chart, const Tone& tone, const Workers& workers) {
  ToneRange range = tone.range.value_or(ToneRange{chart.decibels ? 20.0 : 0.0, 100});
  if (range.percentiles) range = values_at(plot, range, workers);
  if (!tone.range && chart.decibels) range.low = std::max(range.low, range.high - 90);
  if (range.low == range.high) range.high += std::max(1.0, std::abs(range.high));
  return range;
}

void fill(Array& page, const Area& area, std::uint8_t level) {
  for (Index y = area.top; y < area.top + area.height; ++y)
    std::fill_n(page.data<std::uint8_t>() + 3 * (y * kPage.width + area.left), 3 * area.width, level);
}

void paint(Array& page, const Area& area, Array values, const Tone& tone, const Workspace& host) {
  const Array colours = to_picture(std::move(values), tone, DType::kUint8, host).picture;
  fill(page, {area.left - 1, area.top - 1, area.width + 2, area.height + 2}, 0);
  for (Index y = 0; y < area.height; ++y)
    std::copy_n(colours.data() + 3 * y * area.width, 3 * area.width,
                page.data() + 3 * ((area.top + y) * kPage.width + area.left));
}

struct Tick {
  Index pixel;
  std::string text;
};

// At round numbers, at least `spacing` pixels apart. `from` and `to` are the values at the axis's two ends.
std::vector<Tick> ticks_of(double from, double to, Index pixels, Index spacing) {
  const double least = std::abs(to - from) * static_cast<double>(spacing) / static_cast<double>(pixels);
  const double decade = std::pow(10, std::floor(std::log10(least)));
  const double step = decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
  std::vector<Tick> ticks;
  for (Index i = 0; i <= pixels / spacing; ++i) {
    const double value = (std::ceil(std::min(from, to) / step) + static_cast<double>(i)) * step + 0.0;
    const double share = (value - from) / (to - from);
    if (share >= 0 && share <= 1)
      ticks.push_back({std::min(static_cast<Index>(share * static_cast<double>(pixels)), pixels - 1),
                       fmt::format("{:.6g}", value)});
  }
  return ticks;
}

// The largest of which the value is at least so many.
std::pair<std::string, double> unit_for(double value, const Choices<double>& units, double least) {
  auto unit = units.begin();
  while (unit + 1 != units.end() && value >= least * (unit + 1)->second) ++unit;
  return *unit;
}

void label_time(Array& page, const Chart& chart, Index frames, double rate) {
  const double first = chart.first_sample - static_cast<double>(chart.hop) / 2;
  const double last = first + static_cast<double>(frames * chart.hop);
  const auto [name, seconds] = unit_for(last / rate, {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}, 0.5);
  const double unit = rate == 0 ? 1 : rate * seconds;
  const Index bottom = kPlot.top + kPlot.height + 1;
  for (const Tick& tick : ticks_of(first / unit, last / unit, kPlot.width, 80)) {
    fill(page, {kPlot.left + tick.pixel, bottom, 1, kTick}, 0);
    draw_label(page, {tick.text, kPlot.left + tick.pixel, bottom + 18});
  }
  draw_label(
      page, {rate == 0 ? "Time (samples)" : fmt::format("Time ({})", name), kPlot.left + kPlot.width / 2, bottom + 46});
}

void label_frequency(Array& page, const Chart& chart, Index bins, double rate) {
  const auto [name, hertz] =
      unit_for(rate / 2, {{"uHz", 1e-6}, {"mHz", 1e-3}, {"Hz", 1}, {"kHz", 1e3}, {"MHz", 1e6}, {"GHz", 1e9}}, 4);
  const double step = (rate == 0 ? 1 : rate / hertz) / static_cast<double>(chart.length);
  const Index below_zero = chart.two_sided ? bins / 2 : 0;
  const double lowest = -0.5 - static_cast<double>(below_zero);
  for (const Tick& tick : ticks_of((lowest + static_cast<double>(bins)) * step, lowest * step, kPlot.height, 44)) {
    fill(page, {kPlot.left - 1 - kTick, kPlot.top + tick.pixel, kTick, 1}, 0);
    draw_label(page, {tick.text, kPlot.left - 10, kPlot.top + tick.pixel, 1});
  }
  draw_label(page, {rate == 0 ? "Frequency (cycles a sample)" : fmt::format("Frequency ({})", name), 22,
                    kPlot.top + kPlot.height / 2, 0.5, true});
}

void draw_bar(Array& page, const Chart& chart, const ToneRange& range, const Tone& tone, const Workspace& host) {
  Array ramp = host.allocate({DType::kFloat64, {kBar.height, kBar.width, 1}});
  for (Index y = 0; y < kBar.height; ++y)
    std::fill_n(ramp.data<double>() + y * kBar.width, kBar.width,
                std::lerp(range.high, range.low, (static_cast<double>(y) + 0.5) / kBar.height));
  paint(page, kBar, std::move(ramp), tone, host);
  for (const Tick& tick : ticks_of(range.high, range.low, kBar.height, 44)) {
    fill(page, {kBar.left + kBar.width + 1, kBar.top + tick.pixel, kTick, 1}, 0);
    draw_label(page, {tick.text, kBar.left + kBar.width + 10, kBar.top + tick.pixel, 0});
  }
  draw_label(page, {chart.quantity, kPage.width - 26, kBar.top + kBar.height / 2, 0.5, true});
}

}  // namespace

Array draw_chart(const Array& values, const Chart& chart, const OutputSettings& settings, const Workspace& host) {
  Array plot = fitted_to_plot(values, chart, host);
  if (values.spec.rank() > 2)
    host.log->note(
        fmt::format("the chart shows {} channels at once. For a table, --columns picks one.", values.shape()[2]));
  if (std::ranges::any_of(std::span(plot.data<double>(), plot.spec.stored()),
                          [](double value) { return std::isnan(value); }))
    host.log->note("frames that hold NaN have the chart's lowest colour.");
  for (double& value : std::span(plot.data<double>(), plot.spec.stored())) value -= chart.full_scale;
  const ToneRange range = range_for(plot, chart, settings.tone, host.workers);
  const Tone tone{range, settings.tone.colormap.value_or(
                             parse_choice(colormap_choices(), chart.shows_peaks ? "magma" : "diverging"))};
  Array page = host.allocate(
      {DType::kUint8, {kPage.height, kPage.width, 3}, std::nullopt, {.dims = "YXC", .levels = {DType::kUint8}}});
  fill(page, kPage, UINT8_MAX);
  paint(page, kPlot, std::move(plot), tone, host);
  const double rate = settings.sample_rate.value_or(static_cast<double>(chart.sample_rate));
  label_time(page, chart, values.shape()[1], rate);
  label_frequency(page, chart, values.shape()[0], rate);
  draw_bar(page, chart, range, tone, host);
  return page;
}

}  // namespace gpukit::io
