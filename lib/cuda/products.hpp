// Products on tensor cores. A plan serves every product of the same sizes, flags and strides.
#pragma once

#include <functional>

#include "kernels/matmul/product.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

using Multiply = std::function<void(const Product&, const Workspace&)>;

namespace cuda {

// float32 or complex64 at full accuracy, in the card's best form unless `portable`. Planning declines a card that would
// gain nothing, and multiplying declines operands that would lose accuracy.
Multiply plan_split_product(const Product& shape, bool portable, const Workspace& workspace);

// Through cuBLASLt: float32 or complex64 at a reduced precision, or float16 with sums in float32.
// `aligned` says that the matrices will begin where allocations do.
Multiply plan_reduced_product(const Product& shape, Precision precision, bool aligned, const Workspace& workspace);

}  // namespace cuda
}  // namespace gpukit
