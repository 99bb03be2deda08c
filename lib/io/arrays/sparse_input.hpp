// What --triplets and --symmetric make of an input.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

// The sparse matrix that a table of rows, columns and values lists. Any other table, such as a right-hand side, stays.
std::unique_ptr<Source> from_triplets(std::unique_ptr<Source> table, const InputFile& file, const Reading& reading);

// The whole of a sparse matrix that is stored as one triangle. One that is symmetric already stays.
std::unique_ptr<Source> with_both_triangles(std::unique_ptr<Source> source, const InputFile& file,
                                            const Reading& reading);

}  // namespace gpukit::io
