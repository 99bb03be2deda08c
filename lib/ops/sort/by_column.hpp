#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

// A table's rows in the order of one column, or with `indices` that order. Rows that tie keep theirs.
std::unique_ptr<Problem> sort_by_column(const Request& request, const std::string& column, bool indices,
                                        bool descending);

}  // namespace gpukit
