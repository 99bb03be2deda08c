// Reordering the axes of host arrays.
#pragma once

#include "kernels/transpose/permutation.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

// Output axis i is input axis axes[i]. Axes that stay neighbours are merged, and those of extent 1 dropped.
// A short last axis that stays last becomes part of the element, unless the values are to be conjugated.
Permutation plan_permutation(const Spec& input, const std::vector<size_t>& axes, bool conjugate = false);

void permute(const Permutation& permutation, const std::byte* in, std::byte* out, const Workers& workers);

Array permuted(const Array& array, const std::vector<size_t>& axes, const Workspace& host);

}  // namespace gpukit
