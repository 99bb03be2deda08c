#pragma once

#include <span>

#include "kernels/common/portable.hpp"

namespace gpukit::io {

// libtiff heeds the Predictor tag under some compressions only. This undoes it for a row of samples of `size` bytes,
// of which a pixel has `step`. Predictor 2 wants them in this machine's byte order, and 3 leaves them so.
void undo_predictor(int predictor, std::span<std::byte> row, Index size, Index step);

}  // namespace gpukit::io
