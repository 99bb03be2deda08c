// Changing a host array's element type or form.
#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit {

// Returns the number of clipped values.
Index cast_values(const Cast& cast, const Workers& workers);

Array cast_array(const Array& array, DType dtype, const Workspace& host);
Array to_dense(const Array& sparse, const Workspace& host);
Array to_sparse(const Array& matrix, const Workspace& host);

}  // namespace gpukit
