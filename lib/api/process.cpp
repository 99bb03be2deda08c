#include "lib/api/process.hpp"

#include <pthread.h>

#include "lib/cuda/platform.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit::api {
namespace {

// No runtime is ever destroyed: at exit CUDA's may be gone already, and after a fork its locks may be held for ever.
std::atomic<Runtime*> current_runtime = nullptr;
std::atomic<bool> forked_from_gpu = false;

void leave_runtime_behind() {
  if (const Runtime* const parents = current_runtime.exchange(nullptr))
    forked_from_gpu = forked_from_gpu || parents->found_a_card();
}

}  // namespace

Runtime& shared_runtime() {
  Runtime* runtime = current_runtime;
  if (runtime != nullptr) return *runtime;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, leave_runtime_behind);
  auto fresh = std::make_unique<Runtime>(cuda::make_platform());
  return current_runtime.compare_exchange_strong(runtime, fresh.get()) ? *fresh.release() : *runtime;
}

bool is_forked_from_gpu() { return forked_from_gpu; }

const Catalogue& catalogue() {
  static const Catalogue& kCatalogue = *new Catalogue(make_catalogue());
  return kCatalogue;
}

}  // namespace gpukit::api
