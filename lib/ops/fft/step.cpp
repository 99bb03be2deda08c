// gather -> transform -> finish, for every back end. A stage that would change nothing is left out.
#include <algorithm>

#include "lib/device/for_each.hpp"
#include "lib/fourier/rows/rows.hpp"
#include "lib/ops/fft/fft.hpp"

namespace gpukit {
namespace {

// `spectrum_first` says that `from` is the shifted side; otherwise `to` is.
Remap make_remap(const FftSettings& s, const Shape& from, const Shape& to, bool spectrum_first) {
  Remap remap{.rank = static_cast<int>(from.size()), .identity = from == to};
  for (size_t axis = 0; axis < from.size(); ++axis) remap.axes[axis] = {.from = from[axis], .to = to[axis]};
  for (const size_t axis : s.axes) {
    remap.axes[axis].transformed = true;
    if (!s.shift || s.inverse != spectrum_first || (s.real && axis == s.axes.back())) continue;
    remap.axes[axis].shift = spectrum_first ? from[axis] / 2 : (from[axis] + 1) / 2;
    remap.identity = false;
  }
  return remap;
}

template <class T>
std::vector<T> attach_windows(const FftSettings& s, Remap& remap) {
  std::vector<T> weights;
  if (s.window == FftWindow::kNone) return weights;
  remap.identity = false;
  for (const size_t axis : s.axes) {
    remap.axes[axis].window = std::ssize(weights);
    const Index length = std::min(remap.axes[axis].from, remap.axes[axis].to);
    for (Index i = 0; i < length; ++i) weights.push_back(static_cast<T>(window_weight(s.window, i, length)));
  }
  return weights;
}

double scale_of(const FftSettings& s) {
  const auto count = static_cast<double>(element_count(s.lengths));
  if (s.norm == FftNorm::kOrtho) return 1 / std::sqrt(count);
  return s.inverse == (s.norm == FftNorm::kBackward) ? 1 / count : 1;
}

}  // namespace

bool FftProblem::is_plain_real_inverse() const {
  const FftSettings& s = settings_;
  Shape halved = padded_;
  halved[s.axes.back()] = halved[s.axes.back()] / 2 + 1;
  return s.real && s.inverse && !s.shift && s.window == FftWindow::kNone && s.part == FftPart::kReal &&
         is_complex(inputs[0].dtype) && inputs[0].shape == halved;
}

template <class T>
Step FftProblem::prepare_as(bool own_kernel, const Workspace& workspace) const {
  const FftSettings& s = settings_;
  TransformShape layout{padded_, s.axes, s.double_precision, s.inverse};
  std::ranges::sort(layout.axes);

  if (workspace.card == nullptr && is_plain_real_inverse()) {
    if (const Transform direct = plan_cpu_real_transform(layout, s.axes.back(), workspace, scale_of(s)))
      return [direct](const Run& run) { direct(run.input().data(), run.output.data(), run.workspace); };
  }

  // Without a plan of its own, a real transform is a complex one, halved afterwards or completed by symmetry before.
  Transform transform;
  bool from_real = false;
  if (workspace.card == nullptr) {
    if (s.real && !s.inverse) transform = plan_cpu_real_transform(layout, s.axes.back(), workspace, scale_of(s));
    from_real = static_cast<bool>(transform);
    if (!from_real) transform = plan_cpu_transform(layout, workspace, scale_of(s));
  } else if constexpr (kWithCuda) {
    if (!own_kernel && s.real && !s.inverse && s.axes.back() == layout.axes.back())
      transform = plan_gpu_real_transform(layout, workspace);
    from_real = static_cast<bool>(transform);
    if (!from_real)
      transform =
          own_kernel ? plan_row_transform(layout, scale_of(s), workspace) : plan_gpu_transform(layout, workspace);
  }
  const Shape& spectrum_shape = from_real ? output->shape : padded_;

  Gather<T> gather{.remap = make_remap(s, inputs[0].shape, padded_, true),
                   .halved_axis = s.real && s.inverse ? static_cast<int>(s.axes.back()) : -1,
                   .complex_in = is_complex(inputs[0].dtype),
                   .complex_out = !from_real};
  const auto window = workspace.constants(attach_windows<T>(s, gather.remap));
  gather.window = window.get();
  gather.remap.identity &= gather.halved_axis < 0;
  const Finish<T> finish{make_remap(s, spectrum_shape, output->shape, false),
                         own_kernel || workspace.card == nullptr ? 1 : static_cast<T>(scale_of(s)), s.part};

  const bool gathers = !gather.remap.identity || gather.complex_in != gather.complex_out;
  const bool in_output = finish.remap.identity && finish.part == FftPart::kComplex;
  const auto spectrum = workspace.scratch<Complex<T>>(in_output ? 0 : element_count(spectrum_shape));
  const auto samples = workspace.scratch<T>(from_real && gathers ? element_count(padded_) : 0);

  return [=, this, window = window](const Run& run) {
    Complex<T>* const work = in_output ? run.output.data<Complex<T>>() : spectrum.get();
    const void* source = run.input().data();
    if (gathers) {
      Gather<T> stage = gather;
      stage.in = source;
      source = stage.out = from_real ? static_cast<void*>(samples.get()) : work;
      for_each(run.workspace, element_count(padded_), stage);
    }
    transform(source, work, run.workspace);
    if (in_output && finish.scale == 1) return;
    Finish<T> stage = finish;
    stage.in = work;
    stage.out = run.output.data();
    for_each(run.workspace, output->stored(), stage);
  };
}

Step FftProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  const bool own_kernel = variant.backend == Backend::kKernel;
  return settings_.double_precision ? prepare_as<double>(own_kernel, workspace)
                                    : prepare_as<float>(own_kernel, workspace);
}

}  // namespace gpukit
