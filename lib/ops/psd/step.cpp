// The three ways to add up the frames' powers.
#include <atomic>

#include "lib/device/for_each.hpp"
#include "lib/fourier/rows/rows.hpp"
#include "lib/ops/psd/psd.hpp"

namespace gpukit {
namespace {

// Makes one row from a channel's samples, as CutCentredFrames does.
template <class T>
void cut_centred_row(const WelchFrames<T>& frames, Index row, Index channel, Complex<T>* out) {
  const Index step = frames.step();
  for (const int part : {0, 1}) {
    const T* const first = frames.start(row, channel, part);
    T* const values = part == 0 ? &out->re : &out->im;
    constexpr Index kChains = 4;  // of additions, which need not wait for each other
    double sums[kChains] = {};
    for (Index i = 0; i < frames.length; ++i)
      sums[i % kChains] += values[2 * i] = first != nullptr ? first[i * step] - *first : 0;
    const auto mean = static_cast<T>((sums[0] + sums[1] + sums[2] + sums[3]) / static_cast<double>(frames.length));
    for (Index i = 0; i < frames.length; ++i) values[2 * i] = (values[2 * i] - mean) * frames.window[i];
  }
}

}  // namespace

std::string PsdProblem::refusal(const Variant& variant) const {
  constexpr Index kMostChannels = 1 << 16;  // the kernel counts a frame's elements in 32 bits
  const bool fits = is_row_length(settings_.length) && settings_.length >= kShortestFusedFrame &&
                    !is_double(inputs[0].dtype) && channels_ <= kMostChannels;
  if (variant.backend != Backend::kKernel || fits) return {};
  return "gpukit's own kernel takes single precision, and a --length that is a power of two from 256 to 4096";
}

// None of it depends on the machine, so neither do the result's last bits.
PsdProblem::Division PsdProblem::division(Backend backend) const {
  if (backend == Backend::kKernel) {
    constexpr Index kThreads = 1 << 19;  // that fill a large card twice over
    constexpr Index kLongestSum = 256;   // in single precision
    const Index each = std::clamp<Index>(rows() * width() / kRadix / kThreads, 8, kLongestSum);
    const Index shares = divide_up(divide_up(rows(), each), kFusedSharesTogether) * kFusedSharesTogether;
    return {std::clamp<Index>((1 << 16) / width(), 1, shares), divide_up(rows(), shares), shares};
  }
  if (backend == Backend::kLibrary) {
    const Index lot = std::clamp<Index>((1 << 22) / width(), 1, rows());
    return {std::clamp<Index>((1 << 16) / width(), 1, lot), lot};
  }
  constexpr Index kLanes = 8;  // the CPU transforms so many rows at once
  constexpr Index kTasks = 64;
  const Index lot =
      std::min(std::max(std::min(kLanes, (1 << 20) / settings_.length), (1 << 13) / settings_.length), rows());
  const Index groups = std::min({kTasks / channels_, (1 << 22) / width(), rows() / std::max<Index>(4 * lot, 1)});
  return {std::max<Index>(groups, 1), std::max<Index>(lot, 1)};
}

Cost PsdProblem::cost(const Variant& variant) const {
  const Division parts = division(variant.backend);
  const Index element = 2 * size_of(real_type_of(inputs[0].dtype));
  const double values = static_cast<double>(rows()) * static_cast<double>(width());
  const Index sums = (parts.groups + parts.shares) * width() * Index{sizeof(double)};
  Cost cost{footprint(), 5 * values * std::log2(static_cast<double>(settings_.length)), 4, sums};
  cost.in_single = !is_double(inputs[0].dtype);
  if (variant.backend == Backend::kKernel) return cost;
  cost.flops += 100 * values;
  cost.scratch += parts.rows_at_once * element * (variant.on_gpu() ? 3 * width() : parts.groups * settings_.length);
  if (!variant.on_gpu()) return cost;
  cost.bytes += 6 * values * static_cast<double>(element);
  cost.launches = 5 * static_cast<double>(divide_up(rows(), parts.rows_at_once));
  return cost;
}

PsdProblem::Summing<float> PsdProblem::plan_fused(const Division& parts, const Workspace& workspace) const {
  return [=, width = width(), twiddles = twiddle_table<float>(settings_.length, workspace),
          shares = workspace.scratch<double>(parts.shares * width())](const WelchFrames<float>& frames, double* sums,
                                                                      const Workspace& place) {
    if constexpr (kWithCuda)
      launch_welch(frames, twiddles.get(), parts.shares, parts.rows_at_once, shares.get(), place.stream->handle());
    for_each(place, parts.groups * width, AddRows{shares.get(), parts.shares, width, parts.groups, sums});
  };
}

// The last lot may reach past the signal, where rows are zero.
template <class T>
PsdProblem::Summing<T> PsdProblem::plan_with_cufft(const Division& parts, const Workspace& workspace) const {
  const Index length = settings_.length;
  const Index lines = parts.rows_at_once * channels_;
  const auto pieces = static_cast<Index>(std::sqrt(length));  // of a frame's sum
  Transform transform;
  if constexpr (kWithCuda) transform = plan_gpu_transform({{lines, length}, {1}, sizeof(T) == 8, false}, workspace);
  return [=, this, spectra = workspace.scratch<Complex<T>>(lines * length),
          partial = workspace.scratch<Complex<double>>((pieces + 1) * lines)](const WelchFrames<T>& frames,
                                                                              double* sums, const Workspace& place) {
    Complex<double>* const totals = partial.get() + pieces * lines;
    for (Index first = 0; first < rows(); first += parts.rows_at_once) {
      place.workers.check_cancelled();
      const WelchLot<T> lot{frames, first, parts.rows_at_once};
      for_each(place, pieces * lines, SumFrameParts<T>{lot, pieces, partial.get()});
      for_each(place, 2 * lines, AddRows{&partial->re, pieces, 2 * lines, 1, &totals->re});
      for_each(place, lines * length, CutCentredFrames<T>{lot, totals, spectra.get()});
      transform(spectra.get(), spectra.get(), place);
      for_each(place, parts.groups * width(), AddPowers<T>{spectra.get(), lot.count, width(), parts.groups, sums});
    }
  };
}

// A task takes one group of one channel through all steps, a lot at a time, while that is in its cache.
template <class T>
PsdProblem::Summing<T> PsdProblem::plan_on_cpu(const Division& parts, const Workspace& workspace) const {
  const Index length = settings_.length;
  const Index lot = parts.rows_at_once;
  return [=, this, transform = plan_cpu_transform({{lot, length}, {1}, sizeof(T) == 8, false}, workspace)](
             const WelchFrames<T>& frames, double* sums, const Workspace& host) {
    const Index tasks = parts.groups * channels_;
    Workspace share = host;
    share.workers = host.workers.with_threads(static_cast<int>(std::max<Index>(host.workers.threads() / tasks, 1)));
    host.workers.for_ranges(tasks, 1, [&](Index task, Index /*end*/) {
      std::vector<Complex<T>> spectra(static_cast<size_t>(lot * length));
      for (Index first = task / channels_ * lot; first < rows(); first += parts.groups * lot) {
        for (Index i = 0; i < lot; ++i) cut_centred_row(frames, first + i, task % channels_, &spectra[i * length]);
        transform(spectra.data(), spectra.data(), share);
        for (Index i = 0; i < lot; ++i) {
          for (Index k = 0; k < length; ++k) {
            const Complex<T> value = spectra[i * length + k];
            sums[task * length + k] += double{value.re} * value.re + double{value.im} * value.im;
          }
        }
      }
    });
  };
}

template <class T>
Step PsdProblem::prepare_as(Backend backend, const Workspace& workspace) const {
  std::vector<T> weights;
  double energy = 0;
  for (Index i = 0; i < settings_.length; ++i)
    energy += std::pow(weights.emplace_back(window_weight(settings_.window, i, settings_.length)), 2);
  const Division parts = division(backend);
  Summing<T> summing;
  if (backend == Backend::kCpu) summing = plan_on_cpu<T>(parts, workspace);
  if (backend == Backend::kLibrary) summing = plan_with_cufft<T>(parts, workspace);
  if constexpr (std::is_same_v<T, float>) {
    if (backend == Backend::kKernel) summing = plan_fused(parts, workspace);
  }
  return [=, this, window = workspace.constants(weights),
          sums = workspace.scratch<double>(parts.groups * width())](const Run& run) {
    run.workspace.zero(sums.get(), parts.groups * width() * Index{sizeof(double)});
    summing(frames_in(run.input().data<T>(), window.get()), sums.get(), run.workspace);
    for_each(run.workspace, output->stored(),
             TabulatePowers{sums.get(), parts.groups, channels_, settings_.length, is_complex(inputs[0].dtype),
                            settings_.rate / static_cast<double>(settings_.length),
                            1 / (settings_.rate * energy * static_cast<double>(settings_.all_frames)),
                            run.output.data<double>()});
  };
}

Step PsdProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  return is_double(inputs[0].dtype) ? prepare_as<double>(variant.backend, workspace)
                                    : prepare_as<float>(variant.backend, workspace);
}

}  // namespace gpukit
