// Which files a batch takes. A name is only ever data: nothing here goes through a shell.
#pragma once

#include "cmd/session.hpp"

namespace gpukit::batch {

struct Listed {
  std::string path;
  size_t root = 0;     // the length of the part of `path` that {dir} leaves out
  bool found = false;  // in a folder or by a pattern, and not named by the user
};

struct ListingOptions {
  Words arguments;  // files, folders and patterns
  std::string list;
  Words includes;  // if any, a folder's files must match one of these patterns
  bool nul_separated = false;
  bool recursive = false;
};

// In the order given; within a folder or a pattern, sorted by bytes, so that every machine agrees.
std::vector<Listed> list_inputs(const ListingOptions& options, const Job& job, Index* subfolders_left_out = nullptr);

}  // namespace gpukit::batch
