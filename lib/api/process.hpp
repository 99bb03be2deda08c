// What all graphs in a process share.
#pragma once

#include "lib/engine/runtime.hpp"
#include "lib/model/operation.hpp"

namespace gpukit::api {

// A forked child gets one of its own, since the parent's threads are not there.
Runtime& shared_runtime();

// CUDA cannot be used in the child of a process that has started it.
bool is_forked_from_gpu();

const Catalogue& catalogue();

}  // namespace gpukit::api
