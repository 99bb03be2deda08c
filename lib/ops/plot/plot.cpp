// Decides what a plot shows: its kind, its columns and its labels. lib/io/charts draws it.
#include "lib/ops/plot/plot.hpp"

#include "lib/arrays/records.hpp"
#include "lib/core/chart.hpp"
#include "lib/model/forwarding.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {
namespace {

// The numbers of the array's rows or columns, or their places if it has a spacing.
ChartAxis axis_along(const Spec& input, size_t axis, std::string plain_name) {
  const AxisScale scale = input.metadata.geometry.scale(axis);
  const bool lettered = !input.metadata.dims.empty() && input.metadata.dims[axis] != kUnnamedAxis;
  ChartAxis result{lettered ? input.metadata.dims.substr(axis, 1) : std::move(plain_name)};
  if (scale.spacing != 0) result = {result.name, scale.unit, false, scale.origin, scale.spacing};
  return result;
}

// The column that --index set aside, if it holds numbers that are evenly spaced to well within a pixel.
std::optional<ChartAxis> axis_of_row_names(const RowNames& rows) {
  const auto number = [&](size_t row) { return to_real(rows.names[row]).value_or(NAN); };
  if (rows.names.size() < 2) return std::nullopt;
  const size_t last = rows.names.size() - 1;
  const double first = number(0);
  const double range = number(last) - first;
  if (range == 0 || !std::isfinite(range)) return std::nullopt;
  const double step = range / static_cast<double>(last);
  for (size_t row = 1; row < last; ++row) {
    const bool in_place = std::abs(number(row) - first - static_cast<double>(row) * step) <= 1e-4 * std::abs(range);
    if (!in_place) return std::nullopt;
  }
  return ChartAxis{rows.title, "", false, first, step};
}

class Plot final : public Operation {
 public:
  void declare(Options& options) override {
    options.text("--x", "COLUMN", x_,
                 "The column for the horizontal axis, by name or position from 1. Default: that of --index, the first "
                 "of a table with names, or else the time or the row.");
    options.text("--y", "LIST", y_, "The columns to draw. Default: all others.");
    options.choice(
        "--kind", kind_,
        Choices<Chart::Kind>{
            {"line", Chart::Kind::kLines}, {"scatter", Chart::Kind::kPoints}, {"image", Chart::Kind::kHeatMap}},
        "What to draw. Default: lines for a vector, a table or a recording, and a heat map for a matrix.");
    options.choice("--log", logarithmic_, Choices<std::string>{{"x", "x"}, {"y", "y"}, {"xy", "xy"}},
                   "The axes that are logarithmic. Values that are not above 0 are then gaps.");
    options.text("--title", "TEXT", title_, "A line above the plot.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    if (!request.wanted.to_picture || request.dtype)
      refuse("plot draws a picture, so it comes last, takes no --dtype, and needs -o FILE.png or -o FILE.svg.");
    if (input.rank() == 0 || input.rank() > 2 || element_count(input.shape) == 0)
      refuse("{}, but plot takes a vector, a table or a matrix. Pick one with slice.", request.describe_input(0));
    Chart chart;
    std::unique_ptr<Problem> problem = forwarding({input.dtype, input.shape});
    if (input.metadata.chart && !kind_ && x_.empty() && y_.empty()) {
      chart = *input.metadata.chart;
      set_logarithms(chart);
    } else if (chart.kind = kind_.value_or(usual_kind(input)); chart.kind == Chart::Kind::kHeatMap) {
      label_heat_map(request, chart);
    } else {
      set_logarithms(chart);
      problem = infer_curves(request, chart);
    }
    chart.title = title_;
    chart.always_drawn = true;
    problem->output->metadata.chart = std::make_shared<Chart>(std::move(chart));
    return problem;
  }

 private:
  // A few long columns are a table even without names.
  [[nodiscard]] Chart::Kind usual_kind(const Spec& input) const {
    constexpr Index kFewColumns = 8;
    const bool curves = vector_length(input.shape) || !x_.empty() || !y_.empty() || logarithmic_ ||
                        input.metadata.sample_rate > 0 || !column_names(input).empty() ||
                        (input.shape[1] <= kFewColumns && input.shape[0] >= 4 * input.shape[1]);
    return curves ? Chart::Kind::kLines : Chart::Kind::kHeatMap;
  }

  void set_logarithms(Chart& chart) const {
    if (!logarithmic_) return;
    chart.across.logarithmic |= *logarithmic_ != "y";
    chart.up.logarithmic |= *logarithmic_ != "x";
  }

  void label_heat_map(const Request& request, Chart& chart) const {
    const Spec& input = request.inputs[0];
    if (!x_.empty() || !y_.empty() || logarithmic_)
      refuse(
          "--x, --y and --log apply to lines and points. For a heat map of logarithms, put eval 'log10(x)' before "
          "plot.");
    if (input.rank() != 2) refuse("{}, but a heat map needs a matrix.", request.describe_input(0));
    if (is_complex(input.dtype))
      refuse("{} is complex, which a heat map cannot show. Make it real first, with eval 'abs(x)'.", request.names[0]);
    chart.up = axis_along(input, 0, "Row");
    chart.across = axis_along(input, 1, "Column");
    chart.quantity = "Value";
  }

  static Index find_column(std::string_view word, const std::vector<std::string>& names, const Request& request) {
    if (const auto named = std::ranges::find(names, word); named != names.end()) return named - names.begin();
    if (const auto position = to_index(word); position && *position >= 1 && *position <= std::ssize(names))
      return *position - 1;
    refuse("{} has no column '{}' among its {}.{}", request.names[0], excerpt(word), names.size(),
           suggestion(word, names));
  }

  // A complex column counts as two.
  static std::vector<std::string> names_of_columns(const Spec& input, Index count) {
    std::vector<std::string> given = column_names(input);
    std::vector<std::string> names;
    for (Index i = 0; i < count; ++i) {
      const std::string name = std::ssize(given) == count       ? given[i]
                               : count == 1                     ? ""
                               : input.metadata.sample_rate > 0 ? fmt::format("channel {}", i)
                                                                : fmt::format("column {}", i + 1);
      if (!is_complex(input.dtype)) names.push_back(name);
      for (const char* const part : {"real", "imaginary"}) {
        if (is_complex(input.dtype)) names.push_back(name.empty() ? part : fmt::format("{}, {}", name, part));
      }
    }
    return names;
  }

  [[nodiscard]] std::vector<Index> columns_to_draw(const std::vector<std::string>& names,
                                                   const Request& request) const {
    if (std::ranges::count(names, y_) > 0 && !y_.empty())
      return {find_column(y_, names, request)};  // it may have a comma
    std::vector<Index> columns;
    for (const std::string_view word : y_.empty() ? std::vector<std::string_view>() : split(y_, ","))
      columns.push_back(find_column(word, names, request));
    return columns;
  }

  struct Horizontal {
    ChartAxis axis;
    Index column = CurvePoints::kRowNumber;
    std::string note;
  };

  [[nodiscard]] Horizontal against_index(const RowNames& index) const {
    if (const std::optional<ChartAxis> axis = axis_of_row_names(index)) return {*axis};
    if (!x_.empty())
      refuse("--index has set '{}' aside, and it is not evenly spaced numbers. Leave --index out.", excerpt(x_));
    return {.axis = {"Index"},
            .note =
                "the rows' names are not evenly spaced numbers, so the horizontal axis counts the rows. To draw "
                "against a column, name it with --x, and not with --index."};
  }

  // `spare_first` says that the first column could serve, since --y has not asked for it.
  [[nodiscard]] Horizontal choose_horizontal(const Request& request, const std::vector<std::string>& names,
                                             size_t along, double rate, bool spare_first) const {
    const Spec& input = request.inputs[0];
    const RowNames* const index = input.metadata.row_names.get();
    const bool is_scatter = kind_ == Chart::Kind::kPoints;
    if (!x_.empty()) {
      if (index != nullptr && x_ == index->title && std::ranges::count(names, x_) == 0) return against_index(*index);
      const Index column = find_column(x_, names, request);
      return {{names[column]}, column};
    }
    if (rate > 0) return {{"Time", "s", false, 0, 1 / rate}};
    if (index != nullptr && !is_scatter) return against_index(*index);
    if (spare_first && (is_scatter || !column_names(input).empty())) return {{names[0]}, 0};
    return {axis_along(input, along, "Index")};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer_curves(const Request& request, Chart& chart) const {
    constexpr Index kMostExactPoints = 1 << 15;
    const Spec& input = request.inputs[0];
    const bool is_table = !column_names(input).empty() || input.metadata.row_names || !x_.empty() || !y_.empty();
    const size_t along = is_table ? 0 : time_axis_of(request);
    const Index rows = input.shape[along];
    const std::vector<std::string> names = names_of_columns(input, element_count(input.shape) / rows);
    const double rate = input.metadata.sample_rate > 0 ? input.metadata.sample_rate : request.sample_rate;
    std::vector<Index> columns = columns_to_draw(names, request);
    const bool spare_first = names.size() > 1 && std::ranges::count(columns, 0) == 0;
    const Horizontal x = choose_horizontal(request, names, along, rate, spare_first);
    for (Index column = 0; column < std::ssize(names) && y_.empty(); ++column) {
      if (column != x.column) columns.push_back(column);
    }
    if (columns.empty() || columns.size() > Ink::kMostCurves) {
      refuse("{}, which leaves {} curves, but plot draws 1 to {}. Name some with --y, or use --kind image.",
             request.describe_input(0), columns.size(), Ink::kMostCurves);
    }
    const bool log_x = chart.across.logarithmic;
    chart.across = x.axis;
    chart.across.logarithmic = log_x;
    chart.up.name = columns.size() == 1 && !names[columns[0]].empty() ? names[columns[0]]
                    : rate > 0                                        ? "Amplitude"
                                                                      : "Value";
    std::vector<CurvePoints> curves;
    for (const Index column : columns) {
      chart.curves.push_back(columns.size() > 1 ? names[column] : "");
      curves.push_back({.pitch = std::ssize(names),
                        .x_column = x.column,
                        .y_column = column,
                        .x_origin = chart.across.first,
                        .x_step = chart.across.step,
                        .log_x = log_x,
                        .log_y = chart.up.logarithmic});
    }
    chart.inked = rows * std::ssize(columns) > kMostExactPoints;
    auto problem = std::make_unique<CurvesProblem>(
        Spec{input.dtype, input.shape}, std::move(curves), chart.kind == Chart::Kind::kLines,
        chart.inked ? CurvesProblem::Gives::kInk : CurvesProblem::Gives::kTable);
    problem->note = x.note;
    return problem;
  }

  std::string x_;
  std::string y_;
  std::optional<Chart::Kind> kind_;
  std::optional<std::string> logarithmic_;
  std::string title_;
};

}  // namespace

Declaration declare_plot() {
  return {
      .name = "plot",
      .summary = "Draw a vector or a table as lines or points, or a matrix as a heat map, to PNG or SVG.",
      .inputs = {"A"},
      .variants = {{"runs", Backend::kKernel, "each thread marks the cells that a run of points passes through", 0.1},
                   {"threaded", Backend::kCpu, "the same on all threads", 0.5}},
      .examples = {"plot data/chirps.wav --title Chirps -o chirps.svg", "plot data/a.npy --colormap magma -o a.png"},
      .hints = {.takes_rate = true},
      .make = make_operation<Plot>,
  };
}

}  // namespace gpukit
