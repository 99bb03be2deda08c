// Rice's code as FITS has it: the first pixel, and then blocks of differences, each block with its own split between
// the high bits, which are in unary, and the low ones.
#pragma once

#include <span>
#include <string>

#include "kernels/common/portable.hpp"

namespace gpukit::io {

constexpr int kRiceBlock = 32;  // pixels; what every writer uses

// The values are integers of `size` bytes, 1, 2 or 4, in this machine's byte order.
std::string rice_encode(std::span<std::byte> values, Index size);

// False unless the code ends just where the values do. That is the only sign of damage that it can give.
bool rice_decode(std::string_view code, Index block, std::span<std::byte> values, Index size);

}  // namespace gpukit::io
