// A call into a hung driver never returns, and even keeps its process from ending. So such calls get a process of their
// own, which nobody waits for.
#pragma once

#include "cmd/reports.hpp"

namespace gpukit {

using Send = std::function<void(const Json&)>;

// Runs `work` in a child of this process, which must not have started CUDA or its threads. Any thread of the child may
// send. Passes its Error on. Returns why it ended early, if it crashed or was silent for `patience` seconds.
std::string watch_over(const std::function<void(const Send&)>& work, const Send& receive, double patience,
                       const Workers& workers);

}  // namespace gpukit
