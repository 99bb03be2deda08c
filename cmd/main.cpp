#include "cmd/process.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/ops/catalogue.hpp"

int main(int argc, char** argv) {
  return gpukit::run_process({gpukit::make_catalogue, gpukit::cuda::make_platform}, {argv + 1, argv + argc});
}
