#include "lib/engine/choice.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpukit {
namespace {

// Fitted to test/bench/choices.py on an H100 with 16 cores. Asking the card itself would cost its start.
constexpr double kGpuStart = 0.35;  // with its teardown
constexpr double kGpuBytes = 3e12;
constexpr double kGpuFlops = 6e13;
constexpr double kLaunch = 5e-6;
constexpr double kGpuJob = 2e-4;  // the waits of one job's copies and launches
constexpr double kLinkBytes = 2.5e10;
constexpr double kCoreBytes = 6e9;
constexpr double kHostBytes = 5e10;
constexpr double kCoreFlops = 8e10;
constexpr double kMappedBytes = 2e10;  // through whole arrays on the host, where a card has a small ring
constexpr double kFreshBytes = 3e10;   // host memory, touched for the first time by all threads
constexpr std::array kFirstUse{0.0, 0.01, 0.19, 0.15, 0.3, 0.15, 0.3, 0.1, 0.7};  // by Library

std::string duration(double seconds) {
  return seconds < 1 ? fmt::format("{:.3g} ms", 1e3 * seconds) : fmt::format("{:.1f} s", seconds);
}

class Chooser {
 public:
  Chooser(const Settings& settings, const Circumstances& circumstances)
      : settings_(settings), circumstances_(circumstances) {}

  // The variants that may run, quickest first.
  [[nodiscard]] std::vector<const Variant*> candidates(const Stage& stage, const Problem& problem) const {
    const Declaration& declaration = *stage.declaration;
    if (declaration.plain) return {declaration.variants.data()};
    const std::string& wish = name_in(wish_choices(), settings_.backend);
    if (stage.variant != nullptr && !allows(settings_.backend, stage.variant->backend)) {
      refuse("--variant {} belongs to the {} back end, but {} was asked for.", stage.variant->name,
             name_of(stage.variant->backend), wish);
    }
    std::vector<const Variant*> found;
    std::string refusal = "it has no such implementation";
    for (const Variant& variant : declaration.variants) {
      if (stage.variant != nullptr ? &variant != stage.variant : !allows(settings_.backend, variant.backend)) continue;
      refusal = problem.refusal(variant);
      if (refusal.empty()) found.push_back(&variant);
    }
    if (found.empty() && stage.variant != nullptr)
      refuse("--variant {} cannot take this input: {}. Leave the option out.", stage.variant->name, refusal);
    if (found.empty())
      refuse("{} cannot run with --backend {}: {}. Use --backend auto.", declaration.name, wish, refusal);
    // --repeat asks how fast the work can be done, so opening a library does not count against a variant then.
    std::ranges::stable_sort(found, {},
                             [&](const Variant* variant) { return seconds(problem, *variant, settings_.repeat == 0); });
    for (const Variant& variant : declaration.variants) {
      if (stage.variant != nullptr && variant.name == stage.variant->fallback) found.push_back(&variant);
    }
    return found;
  }

  [[nodiscard]] double seconds(const Problem& problem, const Variant& variant, bool with_first_use = true) const {
    const Cost cost = problem.cost(variant);
    const auto threads = static_cast<double>(settings_.threads);
    const double flops = cost.flops * (problem.output && is_double(problem.output->dtype) ? 2 : 1);
    const double work = variant.on_gpu() ? std::max(cost.bytes / kGpuBytes, flops / kGpuFlops)
                                         : std::max(cost.bytes / std::min(threads * kCoreBytes, kHostBytes),
                                                    flops / (threads * kCoreFlops));
    const double once = work / variant.efficiency + (variant.on_gpu() ? cost.launches * kLaunch + cost.delay : 0);
    const auto library = static_cast<unsigned>(variant.library);
    const bool loaded = (circumstances_.loaded_libraries >> library & 1U) != 0;
    return once * static_cast<double>(settings_.repeat + 1) +
           (with_first_use && !loaded ? shared(kFirstUse.at(library)) : 0);
  }

  [[nodiscard]] double shared(double seconds) const { return seconds / static_cast<double>(settings_.jobs); }

 private:
  const Settings& settings_;
  const Circumstances& circumstances_;
};

// Moves the variants of one place to the front. A stage that has none there keeps what it has.
void prefer(std::vector<const Variant*>& order, bool gpu) {
  std::ranges::stable_partition(order, [gpu](const Variant* variant) { return variant->on_gpu() == gpu; });
}

}  // namespace

bool allows(Wish wish, Backend backend) {
  switch (wish) {
    case Wish::kGpu: return backend != Backend::kCpu;
    case Wish::kKernel: return backend == Backend::kKernel;
    case Wish::kLibrary: return backend == Backend::kLibrary;
    case Wish::kCpu: return backend == Backend::kCpu;
    default: return true;
  }
}

std::vector<Choice> choose(std::span<const Stage> chain, std::span<const Problem* const> problems,
                           const Settings& settings, const Circumstances& circumstances) {
  const Chooser chooser(settings, circumstances);
  std::vector<Choice> choices;
  for (size_t i = 0; i < chain.size(); ++i) choices.push_back({chooser.candidates(chain[i], *problems[i])});

  // The whole chain goes to one place, so that its data crosses the link once in each direction.
  const auto estimate = [&](bool gpu) {
    double total = 0;
    bool uses_gpu = false;
    for (size_t i = 0; i < chain.size(); ++i) {
      prefer(choices[i].order, gpu);
      const Variant& variant = *choices[i].order.front();
      const double bytes = problems[i]->footprint();
      total += chooser.seconds(*problems[i], variant) +
               (!variant.on_gpu() ? chooser.shared(bytes / kFreshBytes) + (i == 0 ? bytes / kMappedBytes : 0)
                : uses_gpu        ? 0
                                  : kGpuJob + bytes / kLinkBytes);
      uses_gpu |= variant.on_gpu();
    }
    return total + (uses_gpu && !circumstances.gpu_started ? chooser.shared(kGpuStart) : 0);
  };
  // A JPEG takes one core, and a PNG all of them.
  constexpr double kNvjpegSpeed = 10;
  const double jpeg = circumstances.jpeg_seconds / settings.lanes;
  const bool loaded = (circumstances.loaded_libraries >> static_cast<unsigned>(Library::kNvjpeg) & 1U) != 0;
  const double nvjpeg_start = jpeg > 0 && !loaded ? chooser.shared(kFirstUse.back()) : 0;
  const double on_cpu = estimate(false) + jpeg + circumstances.png_seconds / static_cast<double>(settings.threads);
  const double on_gpu = estimate(true) + jpeg / kNvjpegSpeed + nvjpeg_start;
  const bool gpu = circumstances.gpu_failure.empty() && on_gpu < on_cpu;
  const std::string verdict =
      !circumstances.gpu_failure.empty()
          ? circumstances.gpu_failure
          : fmt::format("estimated {} on the CPU and {} on the GPU{}", duration(on_cpu), duration(on_gpu),
                        circumstances.gpu_started ? "" : ", starting it included");

  for (size_t i = 0; i < chain.size(); ++i) {
    Choice& choice = choices[i];
    prefer(choice.order, gpu);
    if (chain[i].declaration->plain) {
      choice.reason = "it always runs on the CPU";
    } else if (chain[i].variant != nullptr || settings.backend != Wish::kAuto) {
      choice.reason = "asked for";
    } else if (std::ranges::all_of(choice.order, &Variant::on_gpu)) {
      choice.reason = "it runs on a GPU only";
    } else {
      choice.reason = std::ranges::any_of(choice.order, &Variant::on_gpu) ? verdict : "no GPU variant takes this input";
      if (!choice.order.front()->on_gpu())
        std::erase_if(choice.order, [](const Variant* variant) { return variant->on_gpu(); });
    }
  }
  return choices;
}

}  // namespace gpukit
