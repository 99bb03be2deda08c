// As much of tar as a SigMF archive needs. Its members are stored as they are, so the samples can be read in place.
#pragma once

#include "lib/io/files/input_file.hpp"

namespace gpukit::io {

constexpr Index kTarBlock = 512;

struct TarMember {
  std::string name;
  Index offset;
  Index size;
};

// The plain files, from POSIX's or GNU's form.
std::vector<TarMember> list_tar(const InputFile& file);

// One block. The name has fewer than 100 bytes.
std::string tar_header(const std::string& name, Index size);

}  // namespace gpukit::io
