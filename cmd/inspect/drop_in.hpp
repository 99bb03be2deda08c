#pragma once

#include "cmd/session.hpp"

namespace gpukit {

// Ends as NVIDIA's samples do: with a verdict on standard output, and with exit code 1 for every failure.
inline void as_a_sample(Session& session, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    const Error error = current_error();
    if (error.kind() == ErrorKind::kInterrupted) throw;
    const Facts machine = error.kind() == ErrorKind::kNoGpu ? session.runtime.platform().survey() : Facts();
    if (number_in(machine, "cuda_status") > 0)
      session.console.print(fmt::format("cudaGetDeviceCount returned {:g}\n-> {}\n", number_in(machine, "cuda_status"),
                                        text_in(machine, "cuda_error")));
    session.console.print("Result = FAIL\n");
    throw Error(ErrorKind::kDevice, error.what());
  }
  session.console.print("Result = PASS\n");
}

}  // namespace gpukit
