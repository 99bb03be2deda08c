#include "kernels/convolve/direct.hpp"
#include "lib/image/correlation/correlation.hpp"

namespace gpukit {

Filtering plan_gpu_sums(const Stencil& stencil, const std::vector<double>& weights, const Workspace& workspace) {
  constexpr size_t kMostSmall = 25;
  const std::shared_ptr<void> on_card =
      visit_sample(stencil.sample, [&]<class Sample>(Sample) -> std::shared_ptr<void> {
        return place_weights<Filtered<Sample>>(weights, workspace);
      });
  return [=, few = weights.size() <= kMostSmall ? weights : std::vector<double>()](const void* in, const Target& target,
                                                                                   const Workspace& place) {
    const StreamHandle stream = place.stream->handle();
    if (!few.empty() && launch_small_convolution(stencil, few.data(), in, target, stream)) return;
    (suits_lines(stencil) ? launch_line_convolution : launch_tiled_convolution)(stencil, on_card.get(), in, target,
                                                                                stream);
  };
}

}  // namespace gpukit
