#include "lib/engine/choice.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/text.hpp"
#include "lib/device/opening_time.hpp"

namespace gpukit {
namespace {

// Fitted to test/bench/choices.py on an H100 with 16 cores.
constexpr double kGpuStart = 0.35;  // with its teardown
constexpr double kLaunch = 5e-6;
constexpr double kGpuJob = 2e-4;       // the waits of one job's copies and launches
constexpr double kRingBytes = 2.5e10;  // the host fills the pinned ring no faster, whatever the link
constexpr double kCoreBytes = 6e9;
constexpr double kHostBytes = 5e10;
constexpr double kCoreFlops = 8e10;
constexpr double kMappedBytes = 2e10;  // through whole arrays on the host, where a card has a small ring
constexpr double kFreshBytes = 3e10;   // host memory, touched for the first time by all threads
constexpr double kWakingThreads = 3e-4;
constexpr double kBytesForThreads = 5e5;  // less work stays on one
constexpr double kCardCodecSpeed = 10;    // in cores, for the smallest pictures that a card takes

std::string duration(double seconds) {
  return seconds < 1 ? fmt::format("{:.3g} ms", 1e3 * seconds) : fmt::format("{:.1f} s", seconds);
}

bool works_in_double(const Problem& problem, const Cost& cost) {
  return cost.in_double || (!cost.in_single && problem.output && is_double(problem.output->dtype));
}

class Chooser {
 public:
  Chooser(const Settings& settings, const RuntimeState& state) : settings_(settings), state_(state) {}

  // The variants that may run, quickest first.
  [[nodiscard]] std::vector<const Variant*> candidates(const Stage& stage, const Problem& problem) const {
    const Declaration& declaration = *stage.declaration;
    if (declaration.plain) return {declaration.variants.data()};
    const std::string& option = name_in(backend_choices(), settings_.backend);
    if (stage.variant != nullptr && !allows(settings_.backend, stage.variant->backend)) {
      refuse("{} --variant {} belongs to the {} back end, but {} was asked for.", declaration.name, stage.variant->name,
             name_of(stage.variant->backend), option);
    }
    std::vector<const Variant*> found;
    std::string refusal = "it has no such implementation";
    for (const Variant& variant : declaration.variants) {
      if (stage.variant != nullptr ? &variant != stage.variant : !allows(settings_.backend, variant.backend)) continue;
      refusal = problem.refusal(variant);
      if (refusal.empty()) found.push_back(&variant);
    }
    if (found.empty() && stage.variant != nullptr)
      refuse("{} --variant {} cannot take this input: {}. Leave the option out.", declaration.name, stage.variant->name,
             refusal);
    if (found.empty())
      refuse("{} cannot run with --backend {}: {}. Use --backend auto.", declaration.name, option, refusal);
    std::ranges::stable_sort(found, {}, [&](const Variant* variant) { return rank(problem, *variant); });
    Index next = 1;
    for (const auto& name : split(found[0]->fallback, ",")) {
      const auto fallback = std::ranges::find(declaration.variants, name, &Variant::name);
      if (fallback == declaration.variants.end() || !allows(settings_.backend, fallback->backend)) continue;
      std::erase(found, &*fallback);
      found.insert(found.begin() + next++, &*fallback);
    }
    return found;
  }

  [[nodiscard]] double seconds(const Problem& problem, const Variant& variant, bool with_first_use = true) const {
    const Cost cost = problem.cost(variant);
    const auto threads = static_cast<double>(settings_.threads);
    const double flops = cost.flops * (works_in_double(problem, cost) ? 2 : 1);
    const double once =
        variant.on_gpu()
            ? seconds_on_card(problem, variant, state_.rates) + cost.launches * kLaunch + cost.delay
            : std::max(cost.bytes / std::min(threads * kCoreBytes, kHostBytes), flops / (threads * kCoreFlops)) /
                  variant.efficiency;
    return once * static_cast<double>(settings_.repeat + 1) + (with_first_use ? opening(variant.library) : 0);
  }

  [[nodiscard]] double opening(Library library) const {
    const bool loaded = (state_.loaded_libraries >> static_cast<unsigned>(library) & 1U) != 0;
    return loaded ? 0 : shared(opening_time(library));
  }

  [[nodiscard]] double shared(double seconds) const { return seconds / static_cast<double>(settings_.jobs); }

 private:
  // --repeat asks how fast the work can be done, so opening a library does not count against a variant then. Otherwise
  // the CPU's libraries count as unopened, so that a result's bits do not depend on what the process did before.
  [[nodiscard]] double rank(const Problem& problem, const Variant& variant) const {
    const double work = seconds(problem, variant, false);
    if (settings_.repeat > 0) return work;
    return work + (variant.on_gpu() ? opening(variant.library) : shared(opening_time(variant.library)));
  }

  const Settings& settings_;
  const RuntimeState& state_;
};

// Moves the variants of one place to the front. A stage that has none there keeps what it has.
void prefer(std::vector<const Variant*>& order, bool gpu) {
  std::ranges::stable_partition(order, [gpu](const Variant* variant) { return variant->on_gpu() == gpu; });
}

}  // namespace

double seconds_on_card(const Problem& problem, const Variant& variant, const CardRates& rates) {
  const Cost cost = problem.cost(variant);
  const double rate = works_in_double(problem, cost) ? rates.double_flops : rates.single_flops;
  return std::max(cost.bytes / rates.memory_bytes, cost.flops / rate) / variant.efficiency;
}

bool allows(BackendOption option, Backend backend) {
  switch (option) {
    case BackendOption::kGpu: return backend != Backend::kCpu;
    case BackendOption::kKernel: return backend == Backend::kKernel;
    case BackendOption::kLibrary: return backend == Backend::kLibrary;
    case BackendOption::kCpu: return backend == Backend::kCpu;
    default: return true;
  }
}

std::vector<Choice> choose(std::span<const Stage> stages, std::span<const Problem* const> problems,
                           const Settings& settings, const RuntimeState& state, std::span<const CodecWork> codecs) {
  const Chooser chooser(settings, state);
  std::vector<Choice> choices;
  for (size_t i = 0; i < stages.size(); ++i) choices.push_back({chooser.candidates(stages[i], *problems[i])});

  // The whole graph goes to one place, so that its data crosses the link once in each direction.
  const auto estimate = [&](bool gpu) {
    double total = 0;
    bool uses_gpu = false;
    for (size_t i = 0; i < stages.size(); ++i) {
      prefer(choices[i].order, gpu);
      const Variant& variant = *choices[i].order.front();
      const double bytes = problems[i]->footprint() - problems[i]->cost(variant).unread;
      if (!variant.on_gpu() && bytes > kBytesForThreads && settings.threads > settings.lanes) total += kWakingThreads;
      total += chooser.seconds(*problems[i], variant) +
               (!variant.on_gpu() ? chooser.shared(bytes / kFreshBytes) + (i == 0 ? bytes / kMappedBytes : 0)
                : uses_gpu        ? 0
                                  : kGpuJob / settings.sharers(problems[i]->shares_launches) +
                                        bytes / std::min(kRingBytes, state.rates.link_bytes));
      uses_gpu |= variant.on_gpu();
    }
    return total + (uses_gpu && !state.gpu_started ? chooser.shared(kGpuStart) : 0);
  };
  double on_cpu = estimate(false);
  double on_gpu = estimate(true);
  for (const CodecWork& work : codecs) {
    on_cpu += work.seconds / static_cast<double>(work.threaded ? settings.threads : settings.lanes);
    on_gpu += settings.break_even(work) / kCardCodecSpeed;
  }
  const bool gpu = state.gpu_failure.empty() && (on_gpu < on_cpu || settings.inputs_on_card);
  const std::string verdict = !state.gpu_failure.empty() ? state.gpu_failure
                              : settings.inputs_on_card
                                  ? "its inputs are on the GPU"
                                  : fmt::format("estimated {} on the CPU and {} on the GPU{}", duration(on_cpu),
                                                duration(on_gpu), state.gpu_started ? "" : ", starting it included");

  for (size_t i = 0; i < stages.size(); ++i) {
    Choice& choice = choices[i];
    prefer(choice.order, gpu);
    if (stages[i].declaration->plain) {
      choice.reason = "it always runs on the CPU";
    } else if (stages[i].variant != nullptr || settings.backend != BackendOption::kAuto) {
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
