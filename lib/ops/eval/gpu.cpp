// A Program's kernels: from the cache or from NVRTC, and their launches.
#include <bit>

#include "lib/core/config.hpp"
#include "lib/cuda/compiler.hpp"
#include "lib/cuda/module.hpp"
#include "lib/expr/emit.hpp"
#include "lib/expr/types.hpp"
#include "lib/ops/eval/evaluation.hpp"
#include "lib/system/disk_cache.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

using expr::kKernelThreads;
using expr::Pass;

// These two are as in kernels/expr/passes.cuh.
struct PassTarget {
  void* out;
  unsigned* faults;
};
struct Deal {
  Index outputs;
  Index length;
  Index parts;
  Index team;
  void* states;
};

constexpr const char* kRounding = "--fmad=false";  // each product is rounded, as in NumPy and on the CPU

cuda::Compiled compile(const std::string& source, int architecture) {
  cuda::Compiled compiled = cuda::compile(
      {.source = {"expression.cu", source}, .options = {kRounding, "-default-device", "-w"}, .quick = true},
      architecture);
  if (!compiled.succeeded)
    throw Error(ErrorKind::kDevice, "NVRTC could not compile this expression. --backend cpu works without it.",
                compiled.log);
  return compiled;
}

// The key has the toolkit that gpukit was built with, which fixes NVRTC's major version. Asking NVRTC for the rest
// would mean opening it, which takes longer than all else.
std::shared_ptr<cuda::Module> load(const std::string& source, const DiskCache& cache, const Workspace& workspace) {
  const int architecture = cuda::architecture_of(*workspace.card);
  const std::string key =
      fmt::format("NVRTC of CUDA {}, sm_{}, {}\n{}", kToolkitVersion, architecture, kRounding, source);
  try {
    if (const auto image = cache.find(key)) {
      auto module = std::make_shared<cuda::Module>(*image, workspace);
      workspace.log->detail("the expression's kernel came from the cache.");
      return module;
    }
  } catch (const Error& error) {
    workspace.log->detail(fmt::format("a cached kernel does not suit this driver: {}", error.what()));
  }
  const Stopwatch watch;
  const std::string image = compile(source, architecture).image;
  workspace.log->detail(fmt::format("the expression was compiled in {:.0f} ms.", 1e3 * watch.seconds()));
  cache.store(key, image);
  return std::make_shared<cuda::Module>(image, workspace);
}

cuda::Geometry covering(Index threads) { return {{divide_up(threads, kKernelThreads), 1, 1}, {kKernelThreads, 1, 1}}; }

Index team_for(Index lanes) {
  return static_cast<Index>(std::bit_floor(static_cast<size_t>(std::clamp<Index>(lanes, 1, kKernelThreads))));
}

// It depends on the shape alone, so that every card adds in the same order.
Deal deal_of(const expr::Fold& fold, const expr::Tiling& tiling) {
  constexpr Index kThreadsWanted = Index{1} << 20;
  constexpr Index kWarp = 32;
  if (!fold.along_rows) {
    const Index parts = std::min(kThreadsWanted / 4 / (fold.outputs / tiling.width), fold.length / (8 * tiling.depth));
    return {fold.outputs, fold.length, std::max<Index>(parts, 1), 1};
  }
  const Index lanes =
      std::min(std::max(kThreadsWanted / fold.outputs, kWarp), fold.length / (tiling.width * tiling.depth));
  return {fold.outputs, fold.length, std::max<Index>(lanes / kKernelThreads, 1), team_for(lanes)};
}

Launch prepare_launch(const Pass& pass, size_t number, const cuda::Module& module, const Workspace& workspace) {
  const cuda::Kernel kernel = module.kernel(fmt::format("pass{}", number));
  const expr::Tiling tiling = expr::tiling_of(pass);
  if (!pass.accumulates()) {
    return [&pass, kernel, tiling](const expr::Buffers& buffers, std::byte* out, unsigned* faults, Stream& stream) {
      std::vector<Index> members = expr::pass_argument(pass, buffers);
      PassTarget target{out, faults};
      Index count = element_count(pass.shape);
      std::array<void*, 3> arguments{members.data(), &target, &count};
      kernel.launch(covering(divide_up(count / tiling.width, tiling.depth)), arguments, stream);
    };
  }
  Deal deal = deal_of(*pass.fold, tiling);
  Index state_bytes = 0;
  expr::visit_state(pass, [&](auto state, const char* /*name*/) { state_bytes = sizeof state; });
  const auto states = workspace.scratch<std::byte>(deal.parts > 1 ? deal.outputs * deal.parts * state_bytes : 0);
  deal.states = states.get();
  return [&pass, kernel, tiling, deal, states, finish = module.kernel(fmt::format("finish{}", number))](
             const expr::Buffers& buffers, std::byte* out, unsigned* faults, Stream& stream) {
    std::vector<Index> members = expr::pass_argument(pass, buffers);
    PassTarget target{out, faults};
    Deal dealt = deal;
    std::array<void*, 3> arguments{members.data(), &target, &dealt};
    kernel.launch(covering(deal.outputs / (pass.fold->along_rows ? 1 : tiling.width) * deal.parts * deal.team),
                  arguments, stream);
    if (deal.parts == 1) return;
    dealt.team = team_for(deal.parts / 4);
    finish.launch(covering(deal.outputs * dealt.team), std::span(arguments).subspan(1), stream);
  };
}

}  // namespace

std::vector<Launch> prepare_launches(const expr::Program& program, KernelStore& store, const Workspace& workspace) {
  const std::string source = expr::emit(program);
  const std::scoped_lock lock(store.mutex);
  std::shared_ptr<cuda::Module>& module = store.loaded[{workspace.card, source}];
  if (!module) module = load(source, DiskCache(store.cache_folder), workspace);
  std::vector<Launch> launches;
  for (const Pass& pass : program.passes)
    launches.push_back(pass.result().stored() > 0 ? prepare_launch(pass, launches.size(), *module, workspace)
                                                  : Launch());
  return launches;
}

std::string ptx_of(const expr::Program& program) { return compile(expr::emit(program), cuda::kUsualArchitecture).ptx; }

}  // namespace gpukit
