#include "lib/arrays/statistics.hpp"
#include "lib/ops/find/find.hpp"

namespace gpukit {

// On the host, since frames are few and the picture is about to be written.
void draw_matches(const std::vector<Match>& matches, const FindProblem& problem, const Run& run) {
  const Workspace host = run.workspace.on_host();
  Array picture = host.allocate(run.input(1).spec);
  run.workspace.get(picture.data(), run.input(1).data(), picture.spec.bytes());
  const Index height = picture.shape()[0];
  const Index width = picture.shape()[1];
  const Index channels = picture.spec.stored() / (height * width);
  const Metadata& meaning = problem.output->metadata;
  const Statistics values = meaning.levels.depth ? Statistics{.lowest = 0, .highest = meaning.levels.white()}
                                                 : statistics_of(picture, host.workers);
  const Index thickness = 1 + std::max(height, width) / 1000;

  Array drawn = host.allocate(*problem.output);
  visit_sample(drawn.dtype(), [&]<class T>(T) {
    const Elements samples{picture.data(), picture.dtype()};
    T* const out = drawn.data<T>();
    host.workers.for_ranges(height * width, kGrain, [&](Index begin, Index end) {
      for (Index i = 3 * begin; i < 3 * end; ++i)
        out[i] = convert<T>(samples[i / 3 * channels + (channels < 3 ? 0 : i % 3)]);
    });
    for (const Match& match : matches) {
      const Index right = match.x + problem.width();
      const Index bottom = match.y + problem.height();
      for (Index y = std::max<Index>(match.y - thickness, 0); y < std::min(bottom + thickness, height); ++y) {
        for (Index x = std::max<Index>(match.x - thickness, 0); x < std::min(right + thickness, width); ++x) {
          if (x == match.x && y >= match.y && y < bottom) x = right;
          for (Index c = 0; c < 3 && x < width; ++c)
            out[3 * (y * width + x) + c] = convert<T>(c == 0 ? values.highest : values.lowest);
        }
      }
    }
  });
  run.workspace.put(run.output.data(), drawn.data(), drawn.spec.bytes());
}

}  // namespace gpukit
