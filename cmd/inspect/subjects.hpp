#pragma once

#include "cmd/session.hpp"
#include "lib/inspect/peaks.hpp"

namespace gpukit {

// All that is known of a GPU without starting it.
inline Facts facts_of(Platform& platform, int index) {
  return with_peaks(merged(platform.describe(index), platform.readings(index)));
}

inline Subject start_subject(Session& session, int index) {
  return {session.runtime.card(std::to_string(index)),
          facts_of(session.runtime.platform(), index),
          {session.workers(session.default_threads()), &session.console, &session.runtime.host_memory()}};
}

}  // namespace gpukit
