#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

// A heading of --help, and what stands under it.
struct Topic {
  std::string_view heading;
  Catalogue operations;
};
std::vector<Topic> make_topics();

// Every operation, in the order of --help.
Catalogue make_catalogue();

}  // namespace gpukit
