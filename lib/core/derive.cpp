#include "lib/core/derive.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/file_header.hpp"

namespace gpukit {
namespace {

class Derivation {
 public:
  Derivation(const Spec& input, const IndexMap& map) : input_(input), old_(input.metadata), map_(map), new_(old_) {}

  Metadata run() {
    geometry();
    follow_channels();
    follow_names();
    new_.sample_rate = runs_along(0, 0) ? thinned_rate(old_.sample_rate, step_size(0)) : 0;
    new_.spectrum = {};
    for (size_t axis = 0; axis < map_.axes.size(); ++axis) {
      if (is_intact(axis)) new_.spectrum.take_axis(axis, old_.spectrum, *map_.axes[axis].source);
    }
    new_.location.clear();
    new_.origin = {.record = old_.origin.record};
    return new_;
  }

  const Geometry& geometry() {
    follow_letters();
    follow_scales();
    follow_resolution();
    if (old_.geometry.placement.header) follow_placement();
    return new_.geometry;
  }

 private:
  [[nodiscard]] bool runs_along(size_t axis, size_t source) const {
    return axis < map_.axes.size() && map_.axes[axis].source == source;
  }

  // Infinite for a list, which makes rates and resolutions 0.
  [[nodiscard]] double step_size(size_t axis) const {
    return map_.axes[axis].list.empty() ? std::abs(map_.axes[axis].step) : HUGE_VAL;
  }

  [[nodiscard]] double position(size_t axis, Index index) const {
    const IndexMap::Axis& own = map_.axes[axis];
    return map_.first[*own.source] +
           (own.list.empty() ? own.step * static_cast<double>(index) : static_cast<double>(own.list[index]));
  }

  [[nodiscard]] bool is_intact(size_t axis) const {
    const IndexMap::Axis& own = map_.axes[axis];
    return own.source && own.list.empty() && own.step == 1 && map_.first[*own.source] == 0 &&
           own.extent == input_.shape[*own.source];
  }

  // Rows that become columns are a picture's rows again. Any other axis takes its letter along.
  void follow_letters() {
    new_.dims.clear();
    if (old_.dims.empty()) return;
    for (const IndexMap::Axis& axis : map_.axes) new_.dims += axis.source ? old_.dims[*axis.source] : kUnnamedAxis;
    if (new_.dims.ends_with("XY") || new_.dims.ends_with("XYC")) new_.dims.replace(new_.dims.find("XY"), 2, "YX");
    const bool doubtful = old_.picture() || new_.dims.find(kUnnamedAxis) != std::string::npos;
    if (doubtful && !new_.picture() && !new_.stack()) new_.dims.clear();
  }

  // A turned axis has a spacing only if the pixels are square, and its elements lie along no coordinate.
  void follow_scales() {
    std::vector<AxisScale>& scales = new_.geometry.scales;
    scales.assign(old_.geometry.scales.empty() ? 0 : map_.axes.size(), {});
    for (size_t axis = 0; axis < scales.size(); ++axis) {
      const IndexMap::Axis& own = map_.axes[axis];
      if (!own.source || !own.list.empty() || std::isnan(position(axis, 0))) continue;
      const AxisScale& scale = old_.geometry.scales[*own.source];
      const AxisScale& other = old_.geometry.scales[own.other_source];
      if (own.other_step == 0) {
        scales[axis] = {scale.spacing * own.step, scale.origin + scale.spacing * position(axis, 0), scale.unit};
      } else if (std::abs(scale.spacing) == std::abs(other.spacing) && scale.unit == other.unit) {
        scales[axis] = {std::abs(scale.spacing), 0, scale.unit};
      }
    }
  }

  void follow_resolution() {
    const Resolution& old = old_.geometry.resolution;
    const auto along = [&](char letter) {
      const size_t axis = new_.dims.find(letter);
      if (axis == std::string::npos) return 0.0;
      if (map_.axes[axis].other_step != 0) return old.x == old.y ? old.x : 0;
      return (old_.dims[*map_.axes[axis].source] == 'X' ? old.x : old.y) / step_size(axis);
    };
    const Resolution resolution{along('X'), along('Y')};
    new_.geometry.resolution = resolution.known() ? resolution : Resolution();
  }

  void follow_placement() {
    const Placement& old = old_.geometry.placement;
    Placement& placement = new_.geometry.placement;
    const auto advance = [&](std::vector<double>& index, size_t source, double elements) {
      for (size_t k = 0; k < index.size(); ++k)
        index[k] += old.runs_along(source, k) ? old.steps[source][k] * elements : 0;
    };
    for (size_t source = 0; source < map_.first.size(); ++source) advance(placement.first, source, map_.first[source]);
    placement.steps.clear();
    for (const IndexMap::Axis& axis : map_.axes) {
      std::vector<double>& steps = placement.steps.emplace_back(old.first.size());
      if (!axis.source) continue;
      advance(steps, *axis.source, axis.step);
      advance(steps, axis.other_source, axis.other_step);
      if (!axis.list.empty()) advance(placement.first, *axis.source, NAN);
    }
  }

  void follow_channels() {
    if (!old_.dims.ends_with('C')) return;
    const size_t last = map_.axes.size() - 1;
    const Index channels = runs_along(last, input_.rank() - 1) ? map_.axes[last].extent : 0;
    if (channels > 0 && is_intact(last)) return;
    new_.alpha = old_.alpha && channels > 1 && channels != 3 &&
                 position(last, channels - 1) == static_cast<double>(input_.shape.back() - 1);
    new_.bands = channels > 0 && !new_.alpha;
    if (channels - (new_.alpha ? 1 : 0) != input_.shape.back() - (old_.alpha ? 1 : 0)) new_.colours = {};
  }

  // Empty unless every index of the axis falls on a name.
  [[nodiscard]] std::vector<std::string> picked(const std::vector<std::string>& names, size_t axis) const {
    std::vector<std::string> kept;
    for (Index i = 0; i < map_.axes[axis].extent; ++i) {
      const double at = position(axis, i);
      if (at != std::rint(at) || at < 0 || at >= static_cast<double>(names.size())) return {};
      kept.push_back(names[static_cast<size_t>(at)]);
    }
    return kept;
  }

  void follow_names() {
    new_.columns.clear();
    new_.row_names.reset();
    if (!runs_along(0, 0)) return;
    if (auto rows = old_.row_names ? picked(old_.row_names->names, 0) : std::vector<std::string>(); !rows.empty())
      new_.row_names = std::make_shared<RowNames>(RowNames{old_.row_names->title, std::move(rows)});
    if (old_.columns.empty() || input_.rank() > 2) return;
    if (map_.axes.size() == 1) new_.columns = {old_.columns[input_.rank() == 1 ? 0 : std::lround(map_.first[1])]};
    if (map_.axes.size() == 2 && runs_along(1, 1)) new_.columns = picked(old_.columns, 1);
  }

  const Spec& input_;
  const Metadata& old_;
  const IndexMap& map_;
  Metadata new_;
};

}  // namespace

IndexMap IndexMap::identity(const Shape& shape) {
  IndexMap map{.first = std::vector<double>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) map.axes.push_back({shape[axis], axis});
  return map;
}

std::shared_ptr<const RowNames> rows_picked(const std::shared_ptr<const RowNames>& all, std::span<const Index> rows) {
  if (!all) return nullptr;
  const auto picked = std::make_shared<RowNames>(RowNames{all->title});
  for (const Index row : rows) picked->names.push_back(all->names[row]);
  return picked;
}

double thinned_rate(double rate, double step) {
  const double thinned = rate / step;
  return thinned == std::rint(thinned) || rate != std::rint(rate) ? thinned : 0;
}

Geometry derive_geometry(const Spec& input, const IndexMap& map) { return Derivation(input, map).geometry(); }

bool is_same_place(const Placement& a, const Placement& b) {
  return a.header && b.header && a.header->coordinates == b.header->coordinates && a.first == b.first &&
         a.steps == b.steps;
}

Spec derive(const Spec& input, const IndexMap& map) {
  Spec result{input.dtype, {}, std::nullopt, Derivation(input, map).run()};
  for (const IndexMap::Axis& axis : map.axes) result.shape.push_back(axis.extent);
  return result;
}

}  // namespace gpukit
