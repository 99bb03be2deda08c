// What belongs to a process and not to a job: its signals, its environment, and its end.
#pragma once

#include <map>

#include "cmd/session.hpp"

namespace gpukit {

// What a binary is made of. The tests' rig has other parts than gpukit has.
struct Components {
  Catalogue (*catalogue)();
  std::unique_ptr<Platform> (*platform)();
};

// All of main().
int run_process(const Components& components, Words words);

// For a process that is about to compute, before it starts any thread.
void prepare_to_compute();

// Ends the process as the signal itself would have, so that a shell sees why.
[[noreturn]] void die_of(int signal);

}  // namespace gpukit
