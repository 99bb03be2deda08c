// Runs a problem that knows only pictures or volumes on each one that a larger array holds.
#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

using Inference = std::function<std::unique_ptr<Problem>(const Request&)>;

// `infer` is given the first input's `axes` alone, in that order, and its problem is repeated along all the others.
// That problem's result may have other extents, and may lack its last axis.
std::unique_ptr<Problem> for_each_part(const Request& request, const std::vector<size_t>& axes, const Inference& infer);

// The axes of a lettered array's planes: Y, X, and the channels if those come last.
std::vector<size_t> plane_axes(const Spec& array, const std::string& name);

// One of the parts that span these axes.
Spec part_spec(const Spec& whole, const std::vector<size_t>& axes);

// for_each_part() for each Y-X plane. An input that is one picture, or has no letters, goes to `infer` as it is.
std::unique_ptr<Problem> for_each_plane(const Request& request, const Inference& infer);

}  // namespace gpukit
