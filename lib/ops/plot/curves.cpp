#include <utility>

#include "lib/device/for_each.hpp"
#include "lib/ops/plot/plot.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {

CurvesProblem::CurvesProblem(const Spec& input, std::vector<CurvePoints> curves, bool joins, Gives gives,
                             std::optional<PlotLimits> limits)
    : curves_(std::move(curves)), joins_(joins), gives_(gives), limits_(limits) {
  inputs = {input};
  output = gives == Gives::kTable    ? Spec{DType::kFloat64, {rows(), 1 + std::ssize(curves_)}}
           : gives == Gives::kLimits ? Spec{DType::kFloat64, {4}}
                                     : Spec{DType::kUint8, {sizeof(Ink)}};
}

Cost CurvesProblem::cost(const Variant& variant) const {
  const auto points = static_cast<double>(rows() * std::ssize(curves_));
  return {2 * footprint(), (variant.on_gpu() ? 100 : 300) * points, 2 * static_cast<double>(curves_.size()),
          divide_up(rows(), run_length()) * Index{sizeof(PlotLimits)}};
}

CurvePoints CurvesProblem::curve_in(const Array& input, size_t number) const {
  CurvePoints curve = curves_[number];
  curve.table = {input.data(), is_complex(input.dtype()) ? real_type_of(input.dtype()) : input.dtype()};
  curve.rows = rows();
  return curve;
}

PlotLimits CurvesProblem::find_limits(const Array& input, const Workspace& place) const {
  const Index runs = divide_up(rows(), run_length());
  const auto partial = place.scratch<PlotLimits>(runs);
  for (size_t i = 0; i < curves_.size(); ++i)
    for_each(place, runs, FindLimits{curve_in(input, i), run_length(), i == 0, partial.get()}, grain_for(run_length()));
  PlotLimits limits;
  for (const PlotLimits& run : place.fetch(partial.get(), runs)) {
    limits.take_in(run.least);
    limits.take_in(run.most);
  }
  return limits;
}

// Curves take turns, so that later ones lie on top.
Step CurvesProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    const Workspace& place = run.workspace;
    if (gives_ == Gives::kTable) {
      for (size_t i = 0; i < curves_.size(); ++i) {
        for_each(place, rows(),
                 CopyCurve{curve_in(run.input(), i), output->shape[1], static_cast<Index>(i + 1),
                           run.output.data<double>()});
      }
      return;
    }
    const PlotLimits limits = limits_ ? *limits_ : find_limits(run.input(), place);
    place.zero(run.output.data(), output->bytes());
    place.put(run.output.data(), &limits, sizeof limits);
    for (size_t i = 0; i < curves_.size() && gives_ == Gives::kInk; ++i) {
      for_each(place, divide_up(rows(), run_length()),
               MarkCurve{curve_in(run.input(), i), run_length(), joins_, limits, static_cast<std::uint8_t>(i + 1),
                         run.output.data<Ink>()},
               grain_for(run_length()));
    }
  };
}

// One round of the tiles finds the limits, and a second marks the cells. A tile reads one row more, to join the next.
std::optional<Fold> CurvesProblem::fold() const {
  if (gives_ != Gives::kInk) return std::nullopt;
  struct Progress {
    PlotLimits limits;
    bool marks = false;
    std::vector<std::uint8_t> ink;
  };
  const auto progress = std::make_shared<Progress>();
  const auto part = [this, progress](const Box& box) {
    const size_t along = inputs[0].shape[0] == rows() ? 0 : 1;
    const Box read =
        during(Box::whole(inputs[0].shape), along, box.begin[0], std::min(box.begin[0] + box.extent[0] + 1, rows()));
    std::vector<CurvePoints> curves = curves_;
    for (CurvePoints& curve : curves) curve.first_row = box.begin[0];
    const Spec tile{inputs[0].dtype, read.extent};
    return Tile{progress->marks ? std::make_unique<CurvesProblem>(tile, curves, joins_, Gives::kInk, progress->limits)
                                : std::make_unique<CurvesProblem>(tile, curves, joins_, Gives::kLimits),
                {read}};
  };
  const auto add = [progress](const Box& /*box*/, const Array& partial) {
    if (!progress->marks) {
      progress->limits.take_in(partial.data<PlotLimits>()->least);
      progress->limits.take_in(partial.data<PlotLimits>()->most);
      return;
    }
    progress->ink.resize(sizeof(Ink));
    const std::uint8_t* const own = partial.data<std::uint8_t>();  // its limits are the same in every tile
    for (size_t i = 0; i < sizeof(Ink); ++i) progress->ink[i] = std::max(progress->ink[i], own[i]);
  };
  return Fold{
      .domain = {rows()},
      .part = part,
      .add = add,
      .finish = [progress](const Run& run) { std::ranges::copy(progress->ink, run.output.data<std::uint8_t>()); },
      .again = [progress] { return !std::exchange(progress->marks, true); }};
}

}  // namespace gpukit
