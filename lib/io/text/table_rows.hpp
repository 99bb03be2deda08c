// Rows that are no ordinary data, found once a table's numbers have been read.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

// Whether each number in the last row is its column's sum, to the digits that a spreadsheet shows.
bool ends_in_sums(const Array& table);

// As --missing says, leaves out the rows of a table that have a NaN, or fills each with its column's mean.
// A column of nothing but NaN has no mean, and stays as it is.
void treat_missing(Array& table, const InputFile& file, const Reading& reading);

}  // namespace gpukit::io
