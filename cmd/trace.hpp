#pragma once

#include "cmd/session.hpp"
#include "lib/engine/timeline.hpp"

namespace gpukit {

// Runs `work`, with a timeline if a path is given, and writes that in the JSON that Perfetto and Chrome open. It is
// written even if the work fails.
void traced(Session& session, const std::string& path, const std::function<void(Timeline*)>& work);

}  // namespace gpukit
