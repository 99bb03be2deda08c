// The steps of decoding a strip or a tile that libtiff gets wrong.
#pragma once

#include <span>
#include <string_view>

#include "kernels/common/portable.hpp"

namespace gpukit::io {

// Asked for less than a Deflate stream holds, libtiff skips its checksum and may leave the end unwritten. This takes in
// the whole stream, which must give at least `wanted` bytes and fit in `room`. False if it is damaged.
bool inflate_piece(std::string_view packed, std::span<std::byte> room, Index wanted);

// libtiff heeds the Predictor tag under some compressions only. This undoes it for a row of samples of `size` bytes,
// of which a pixel has `step`. Predictor 2 wants them in this machine's byte order, and 3 leaves them so.
void undo_predictor(int predictor, std::span<std::byte> row, Index size, Index step);

}  // namespace gpukit::io
