#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

// Every operation, in the order of --help.
Catalogue make_catalogue();

}  // namespace gpukit
