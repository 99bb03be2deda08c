// In a chain, an error says which stage it came from.
#pragma once

#include "lib/core/error.hpp"

namespace gpukit {

// "stage 2 (sort)", for the index 1.
std::string stage_title(size_t index, std::string_view command);

// Throws the exception being handled again, with the stage's title before its message. Call it inside a catch block.
// What is no fault of one stage passes unchanged: a file's error, an interruption, the lack of a GPU.
[[noreturn]] void rethrow_from_stage(size_t index, std::string_view command);

// Does a stage's work. A command that stands alone needs no title.
template <class Work>
void within_stage(size_t index, size_t stages, std::string_view command, const Work& work) {
  try {
    work();
  } catch (...) {
    if (stages == 1) throw;
    rethrow_from_stage(index, command);
  }
}

}  // namespace gpukit
