#pragma once

#include "lib/io/files/input_file.hpp"
#include "lib/system/threads.hpp"

namespace gpukit::io {

// Gives room for the result, once.
using Reserve = std::function<std::byte*(Index bytes)>;

// Runs `work` in a process of its own, for a library that a damaged file can crash or that has one state for a
// process. Returns the bytes that it filled in, and passes its Error on. A crash is a file error that says `crashed`.
std::pair<std::shared_ptr<std::byte>, Index> in_child(const std::function<void(const Reserve&)>& work,
                                                      const std::string& crashed, const Workers& workers);

}  // namespace gpukit::io
