#include "lib/core/operation.hpp"

#include <algorithm>

namespace gpukit {

double Problem::footprint() const {
  double bytes = output ? static_cast<double>(output->bytes()) : 0;
  for (const Spec& input : inputs) bytes += static_cast<double>(input.bytes());
  return bytes;
}

std::vector<size_t> Request::resolve_axes(const std::vector<Index>& axes) const {
  const Index rank = std::ssize(inputs[0].shape);
  std::vector<size_t> resolved;
  for (const Index axis : axes) {
    if (axis < -rank || axis >= rank) refuse("{}, so it has no axis {}. Axes count from 0.", describe_input(0), axis);
    const auto position = static_cast<size_t>(modulo(axis, rank));
    if (std::ranges::count(resolved, position) > 0) refuse("--axes names axis {} twice.", position);
    resolved.push_back(position);
  }
  return resolved;
}

}  // namespace gpukit
