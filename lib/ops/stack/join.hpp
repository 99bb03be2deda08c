// What stack and concat share: arrays laid one after another along an axis.
#pragma once

#include <algorithm>

#include "lib/core/derive.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// Refuses inputs whose values mean different things.
void require_joinable(const Request& request);

// The type that holds all inputs, which must be joinable.
DType joined_type(const Request& request);

// Whether all inputs have the same value of one member of their metadata.
template <class Member>
bool all_share(const Request& request, Member Metadata::* member) {
  return std::ranges::all_of(
      request.inputs, [&](const Spec& input) { return input.metadata.*member == request.inputs[0].metadata.*member; });
}

// The first input's geometry under the map, less what the other inputs do not share.
Geometry joined_geometry(const Request& request, const IndexMap& map);

// The same for all the metadata.
Metadata joined_metadata(const Request& request, const IndexMap& map);

// The unit that an input's file gives its values, unless they have left it since.
std::string value_unit_of(const Spec& input);

// Whether no input's values are in another unit than the first's.
bool share_value_unit(const Request& request);

// With `new_axis`, each input is one layer along an axis that it lacks. An input that is `absent` adds nothing: a tile
// has a box of every input, even of one that it does not meet.
class JoinProblem final : public Problem {
 public:
  JoinProblem(DType dtype, const std::vector<Shape>& shapes, size_t axis, bool new_axis,
              const std::vector<bool>& absent = {});

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override;
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  size_t axis_;
  bool new_axis_;
  std::vector<Index> starts_{0};  // of each input along the axis, and then the end
};

}  // namespace gpukit
