#include "lib/algebra/openblas.hpp"

#include <cblas.h>
#include <sys/resource.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <semaphore>
#include <vector>

#include "lib/algebra/sonames.hpp"
#include "lib/core/error.hpp"
#include "lib/core/memory.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

// OpenBLAS has a table of twice MAX_THREADS buffers, or at least 50, and aborts when it is full. LAPACK's calls may
// take two each.
std::ptrdiff_t most_openblas_calls() {
  constexpr std::string_view kKey = "MAX_THREADS=";
  const std::string_view build = GPUKIT_FUNCTION(openblas(), openblas_get_config)();
  const size_t at = build.find(kKey);
  std::ptrdiff_t most = 0;
  if (at != std::string_view::npos) std::from_chars(build.data() + at + kKey.size(), build.data() + build.size(), most);
  return std::max<std::ptrdiff_t>(most, 25);
}

constexpr Index kBufferAndMargin = Index{256} << 20;

bool address_space_is_limited() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

[[noreturn]] void decline_for_room() {
  throw Declined("ulimit -v leaves no room for OpenBLAS's buffers. Raise that limit.", ErrorKind::kMemory);
}

// OpenBLAS maps a buffer for each call in flight, keeps it, and retries for ever if it cannot have one. So under
// `ulimit -v`, as many as fit are mapped in advance, and no more calls than that run at once.
std::ptrdiff_t reserve_openblas_buffers() {
  if (!address_space_is_limited()) return INT32_MAX;
  const auto allocate = reinterpret_cast<void* (*)(int)>(openblas().find("blas_memory_alloc"));
  const auto release = reinterpret_cast<void (*)(void*)>(openblas().find("blas_memory_free"));
  std::vector<void*> buffers;
  while (std::ssize(buffers) < available_threads() && obtain_host_memory(kBufferAndMargin * (std::ssize(buffers) + 1)))
    buffers.push_back(allocate(0));
  std::ranges::for_each(buffers, release);
  if (buffers.empty()) decline_for_room();
  return std::ssize(buffers);
}

}  // namespace

const SharedLibrary& openblas() {
  static const SharedLibrary kLibrary = [] {
    // Recent releases map a buffer as they are opened, and would wait for it for ever.
    if (address_space_is_limited() && !obtain_host_memory(kBufferAndMargin)) decline_for_room();
    // Builds of it that use OpenMP heed only the second name.
    std::vector<std::string> settings{"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"};
#ifdef __x86_64__
    // It goes by the CPU's model number, and runs its slowest code on models newer than itself.
    if (has_avx2() && std::getenv("OPENBLAS_CORETYPE") == nullptr)
      settings.emplace_back(has_avx512() ? "OPENBLAS_CORETYPE=SkylakeX" : "OPENBLAS_CORETYPE=Haswell");
#endif
    // A bundled copy is opened by its path. By its name it might be the one that NumPy uses, with its threads.
    const std::string name = kOpenBlas;
    const auto bundled =
        std::filesystem::path(file_holding(reinterpret_cast<const void*>(&openblas))).parent_path() / "gpukit" / name;
    std::error_code missing;
    std::optional<SharedLibrary> library;
    with_environment(settings, [&] {
      library = SharedLibrary(exists(bundled, missing) && bundled.is_absolute() ? bundled.native() : name, {},
                              "Install OpenBLAS (the package libopenblas0).");
    });
    GPUKIT_FUNCTION(*library, openblas_set_num_threads)(1);
    return *library;
  }();
  return kLibrary;
}

void for_blas_ranges(const Workers& workers, Index count, Index grain, const std::function<void(Index, Index)>& body) {
  static std::counting_semaphore<> buffers(std::min(most_openblas_calls(), reserve_openblas_buffers()));
  workers.for_ranges(count, grain, [&](Index begin, Index end) {
    buffers.acquire();
    const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> held(
        &buffers, [](auto* b) { b->release(); });
    body(begin, end);
  });
}

}  // namespace gpukit
