#include <numeric>

#include "kernels/convolve/direct.hpp"
#include "kernels/convolve/spectral.hpp"
#include "lib/core/for_each.hpp"
#include "lib/core/picture.hpp"
#include "lib/core/smooth_length.hpp"
#include "lib/cuda/fft.hpp"
#include "lib/cuda/finite.hpp"
#include "lib/ops/convolve/convolve.hpp"

namespace gpukit {
namespace {

template <class T>
std::shared_ptr<T> upload(const std::vector<double>& weights, const Workspace& workspace) {
  return workspace.constants(std::vector<T>(weights.begin(), weights.end()));
}

template <class T>
Step prepare_direct(const Stencil& stencil, const Filter& filter, const Workspace& workspace) {
  if (fits_window(stencil)) {
    return [&](const Run& run) {
      launch_window_convolution(stencil, filter.weights.data(), run.input().data(), run.output.data(), run.stream());
    };
  }
  return [stencil, weights = upload<T>(filter.weights, workspace)](const Run& run) {
    launch_tiled_convolution(stencil, weights.get(), run.input().data(), run.output.data(), run.stream());
  };
}

template <class T>
Step prepare_separable(const Stencil& stencil, const Factors& factors, const Workspace& workspace) {
  Stencil across = stencil;
  across.out_height = stencil.height;
  across.rows = 1;
  across.top = 0;
  Stencil down = stencil;
  down.sample = filtered_type(stencil.sample);
  down.width = stencil.out_width;
  down.columns = 1;
  down.left = 0;
  down.fill *= std::accumulate(factors.row.begin(), factors.row.end(), 0.0);  // a row of fill, after the first pass
  return [=, row = upload<T>(factors.row, workspace), column = upload<T>(factors.column, workspace),
          between = workspace.scratch<T>(down.height * down.pitch())](const Run& run) {
    launch_tiled_convolution(across, row.get(), run.input().data(), between.get(), run.stream());
    launch_tiled_convolution(down, column.get(), between.get(), run.output.data(), run.stream());
  };
}

template <class Sample>
Step prepare_spectral(const Stencil& s, const Filter& filter, const Workspace& workspace) {
  using T = Filtered<Sample>;
  const Index rows = s.out_height + s.rows == 2 ? 1 : smooth_length(s.out_height + s.rows - 1);
  const Index columns = smooth_length(s.out_width + s.columns - 1);
  const Index spectrum_size = rows * (columns / 2 + 1);
  cuda::FftLayout layout{cuda::FftKind::kFromReal, sizeof(T) == sizeof(double),
                         rows == 1 ? Shape{columns} : Shape{rows, columns}, s.channels + 1};
  const auto forward = std::make_shared<cuda::FftPlan>(layout, workspace);
  layout.kind = cuda::FftKind::kToReal;
  layout.batch = s.channels;
  const auto back = std::make_shared<cuda::FftPlan>(layout, workspace);

  return [=, weights = upload<T>(filter.weights, workspace),
          planes = workspace.scratch<T>((s.channels + 1) * rows * columns),
          spectra = workspace.scratch<Complex<T>>((s.channels + 1) * spectrum_size)](const Run& run) {
    const Workspace& place = run.workspace;
    for_each(place, (s.channels + 1) * rows * columns,
             Pad<Sample>{s, rows, columns, run.input().data<Sample>(), weights.get(), planes.get()});
    forward->execute(planes.get(), spectra.get(), false, *place.stream);
    for_each(place, spectrum_size,
             MultiplySpectra<T>{spectra.get(), spectrum_size, s.channels, 1 / static_cast<T>(rows * columns)});
    back->execute(spectra.get(), planes.get(), true, *place.stream);
    for_each(place, run.output.spec.stored(), Crop<T>{s, rows, columns, planes.get(), run.output.data<T>()});
    cuda::decline_unless_finite(run.output, place, "a transform would spread NaN, infinity or overflow everywhere.");
  };
}

}  // namespace

Step prepare_gpu_convolution(const Stencil& stencil, const Filter& filter, const Variant& variant,
                             const Workspace& workspace) {
  return visit_sample(stencil.sample, [&]<class Sample>(Sample) {
    using T = Filtered<Sample>;
    if (variant.backend == Backend::kLibrary) return prepare_spectral<Sample>(stencil, filter, workspace);
    if (variant.name == "separable" && filter.factors) return prepare_separable<T>(stencil, *filter.factors, workspace);
    return prepare_direct<T>(stencil, filter, workspace);
  });
}

}  // namespace gpukit
