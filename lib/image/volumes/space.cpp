#include "lib/image/volumes/space.hpp"

#include <algorithm>
#include <cmath>

#include "lib/image/picture.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {

void declare_space_axes(Options& options, std::vector<AxisName>& axes) {
  options.value("--axes", "LIST", axes, parse_axes,
                "Up to three axes to work over, such as Y,X for each plane. Default: the spatial axes.");
}

Space::Space(const Spec& array, const std::string& name, const std::vector<AxisName>& chosen) {
  if (is_complex(array.dtype))
    refuse(
        "{} holds complex numbers, but this command takes real ones. Make it real first, with eval 'abs(x)' or eval "
        "x.real.",
        name);
  if (array.rank() == 0 || array.rank() > kMaxRank || element_count(array.shape) == 0)
    refuse("{} is {}, but this command takes 1 to {} axes, none of them empty.", name, describe(array.shape), kMaxRank);
  require_no_fields(array, name);
  as_given = chosen.empty() ? spatial_axes(array) : find_axes(chosen, array, name);
  const std::string& dims = array.metadata.dims;
  for (size_t axis = 0; chosen.empty() && axis < dims.size(); ++axis) {
    if (dims[axis] != kUnnamedAxis) continue;
    as_given.insert(std::ranges::lower_bound(as_given, axis), axis);
    note = fmt::format(
        "axis {} of {} has no letter, so it is treated as spatial. To change that, name the axes with --dims.", axis,
        name);
  }
  axes = as_given;
  std::ranges::sort(axes);
  if (axes.empty() || axes.size() > 3) {
    refuse("{} is {}, with {}, but this command takes one to three. Name them with --dims or --axes.", name,
           describe(array.shape), counted(axes.size(), "spatial axis", "spatial axes"));
  }
  for (const size_t axis : axes) {
    if (array.shape[axis] > INT32_MAX)
      refuse("{} is {}, but no spatial axis may be longer than {}.", name, describe(array.shape), INT32_MAX);
  }
}

void Space::find_spacing(const Spec& array) {
  const Geometry& geometry = array.metadata.geometry;
  const std::string common = geometry.scale(axes.back()).unit;
  std::array<double, 3> found = spacing;
  for (size_t nth = 0; nth < axes.size(); ++nth) {
    const AxisScale scale = geometry.scale(axes[nth]);
    found[kernel_axis(nth)] = std::abs(scale.spacing) * unit_ratio(scale.unit, common);
    if (found[kernel_axis(nth)] > 0) continue;
    if (std::ranges::any_of(axes, [&](size_t axis) { return geometry.scale(axis).spacing != 0; }))
      note = "the axes' spacings are incomplete or in unrelated units, so lengths count elements. Give --spacing.";
    return;
  }
  spacing = found;
  unit = common;
}

Spec in_same_places(const Spec& input, DType dtype) {
  Spec result{dtype, input.shape};
  result.metadata.dims = input.metadata.dims;
  result.metadata.geometry = input.metadata.geometry;
  result.metadata.sample_rate = input.metadata.sample_rate;
  result.metadata.bands = input.metadata.bands || input.metadata.alpha;
  result.metadata.columns = input.metadata.columns;
  result.metadata.take_rows(input.metadata);
  return result;
}

Arrangement::Arrangement(Shape shape, const std::vector<size_t>& inner)
    : shape_(std::move(shape)), order_(all_axes(shape_.size())), inner_(inner.size()) {
  for (const size_t axis : inner) {
    std::erase(order_, axis);
    order_.push_back(axis);
  }
}

Shape Arrangement::arranged(const Shape& stored) const {
  Shape result;
  for (const size_t axis : order_) result.push_back(stored[axis]);
  return result;
}

VolumeStack Arrangement::stack() const {
  const Shape extents = arranged(shape_);
  const size_t outer = extents.size() - inner_;
  VolumeStack stack{element_count(std::span(extents).first(outer)), {1, 1, 1}};
  for (size_t nth = 0; nth < inner_; ++nth) stack.size[3 - inner_ + nth] = extents[outer + nth];
  return stack;
}

bool Arrangement::is_as_stored() const {
  std::vector<size_t> long_axes = order_;
  std::erase_if(long_axes, [this](size_t axis) { return shape_[axis] == 1; });
  return std::ranges::is_sorted(long_axes);
}

Array Arrangement::gather(const Array& stored, const Workspace& place) const {
  const Spec spec{stored.dtype(), arranged(shape_)};
  if (is_as_stored()) return borrowed(spec, stored.card, stored.data());
  Array result = place.allocate(spec);
  const Shape from = arranged(strides_of(shape_));
  const Shape to = strides_of(spec.shape);
  std::vector<StridedCopy::Axis> walk;
  for (size_t i = 0; i < from.size(); ++i) walk.push_back({spec.shape[i], from[i], to[i]});
  copy_strided(stored.data(), result.data(), size_of(spec.dtype), walk, place);
  return result;
}

void Arrangement::fill(Array& out, const Box& box, const Workspace& place,
                       const std::function<void(std::byte*)>& fill) const {
  if (is_as_stored() && box.extent == shape_) return fill(out.data());
  Array all = place.allocate({out.dtype(), arranged(shape_)});
  fill(all.data());
  const Shape from = strides_of(all.shape());
  const Shape to = strides_of(box.extent);
  std::vector<StridedCopy::Axis> walk(order_.size());
  Index first = 0;
  for (size_t i = 0; i < order_.size(); ++i) {
    walk[order_[i]] = {box.extent[order_[i]], from[i], to[order_[i]]};
    first += box.begin[order_[i]] * from[i];
  }
  copy_strided(all.data() + first * size_of(out.dtype()), out.data(), size_of(out.dtype()), walk, place);
}

}  // namespace gpukit
