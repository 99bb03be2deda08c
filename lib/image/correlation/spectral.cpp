// Overlap-save: tiles go through the transform a round at a time, so the scratch does not grow with the input.
#include "kernels/convolve/spectral.hpp"

#include <bit>

#include "lib/device/for_each.hpp"
#include "lib/fourier/transform.hpp"
#include "lib/image/correlation/correlation.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

// The tiles along one axis.
struct Side {
  int bits = 0;
  Index step = 1;  // outputs a tile
  Index tiles = 0;

  // The length that wastes least, counting that longer transforms are slower.
  Side(Index outputs, Index taps) {
    constexpr int kFastBits = 9;
    double least = HUGE_VAL;
    for (int b = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(taps - 1)));; ++b) {
      const Index valid = (Index{1} << b) - taps + 1;
      const Index count = divide_up(outputs, valid);
      if (const double work = static_cast<double>(count << b) * (1 + 0.15 * std::max(0, b - kFastBits)); work < least) {
        least = work;
        std::tie(bits, step, tiles) = std::tie(b, valid, count);
      }
      if (count == 1 || taps == 1) return;
    }
  }
};

struct Tiling {
  Tiling(const Stencil& s, bool on_gpu)
      : planes(s.out_depth, s.planes),
        rows(s.out_height, s.rows),
        columns(s.out_width, s.columns),
        size(Index{1} << (planes.bits + rows.bits + columns.bits)),
        count(planes.tiles * rows.tiles * columns.tiles * s.channels),
        bytes(size * 2 * size_of(filtered_type(s.sample))) {
    const Index round_bytes = Index{on_gpu ? 256 : 64} << 20;
    rounds = divide_up(divide_up(count, 2), std::max<Index>(round_bytes / bytes, 1));
    pairs = divide_up(divide_up(count, 2), rounds);
  }

  [[nodiscard]] std::vector<TileOrigin> origins(Index channels) const {
    std::vector<TileOrigin> all;
    for (Index i = 0; i < count; ++i) {
      const Index tile = i / channels;
      all.push_back({tile / columns.tiles / rows.tiles * planes.step, tile / columns.tiles % rows.tiles * rows.step,
                     tile % columns.tiles * columns.step * channels + i % channels});
    }
    return all;
  }

  Side planes;
  Side rows;
  Side columns;
  Index size;   // of a tile, in elements
  Index count;  // of tiles
  Index bytes;  // of a pair of them
  Index rounds;
  Index pairs;  // a round
};

template <class T>
Transform plan_tiles(const Tiling& tiling, Index pairs, bool inverse, const Workspace& workspace) {
  TransformShape layout{{pairs}, {}, sizeof(T) == sizeof(double), inverse};
  for (const Side& side : {tiling.planes, tiling.rows, tiling.columns}) {
    if (side.bits == 0) continue;
    layout.axes.push_back(layout.shape.size());
    layout.shape.push_back(Index{1} << side.bits);
  }
  if (layout.axes.empty()) return [](const void*, void*, const Workspace&) {};
  if constexpr (kWithCuda) {
    if (workspace.card != nullptr) return plan_gpu_transform(layout, workspace);
  }
  return plan_cpu_transform(layout, workspace);
}

template <class Sample>
Filtering plan_as(const Stencil& s, const std::vector<double>& given, const Workspace& workspace) {
  using T = Filtered<Sample>;
  const Tiling tiling(s, workspace.card != nullptr);
  return
      [s, tiling, single = plan_tiles<T>(tiling, 1, false, workspace),
       forward = plan_tiles<T>(tiling, tiling.pairs, false, workspace),
       back = plan_tiles<T>(tiling, tiling.pairs, true, workspace), weights = place_weights<T>(given, workspace),
       origins = workspace.constants(tiling.origins(s.channels)), spectrum = workspace.scratch<Complex<T>>(tiling.size),
       tiles = workspace.scratch<Complex<T>>(tiling.pairs * tiling.size),
       faulty = workspace.scratch<int>(1)](const void* input, const Target& target, const Workspace& place) {
        const auto* const in = static_cast<const Sample*>(input);
        const auto sweep = [&](SpectralPass kind) {
          SpectralTiles round{
              s, tiling.planes.bits, tiling.rows.bits, tiling.columns.bits, origins.get(), tiling.count, kind};
          for_each(place, tiling.size, PadWeights<T>{round, weights.get(), spectrum.get()});
          single(spectrum.get(), spectrum.get(), place);
          const Index elements = tiling.pairs * tiling.size;
          for (Index first = 0; first < tiling.count; first += 2 * tiling.pairs) {
            round.origins = origins.get() + first;
            round.count = tiling.count - first;
            for_each(place, elements, CutTiles<Sample>{round, in, tiles.get(), faulty.get()});
            forward(tiles.get(), tiles.get(), place);
            for_each(place, elements, MultiplySpectra<T>{tiles.get(), spectrum.get(), tiling.size});
            back(tiles.get(), tiles.get(), place);
            for_each(place, elements, JoinTiles<Sample>{round, tiles.get(), in, weights.get(), target});
          }
        };
        place.zero(faulty.get(), sizeof(int));
        sweep(SpectralPass::kSums);
        int found = 0;
        place.get(&found, faulty.get(), sizeof found);
        if (found != 0) sweep(SpectralPass::kFaults);
      };
}

}  // namespace

Cost spectral_cost(const Stencil& stencil, bool on_gpu) {
  constexpr double kPasses = 14;  // over the tiles, reading or writing
  const Tiling tiling(stencil, on_gpu);
  const auto pairs = static_cast<double>(tiling.pairs * tiling.rounds);
  const auto size = static_cast<double>(tiling.size);
  return {.bytes = kPasses * pairs * static_cast<double>(tiling.bytes),
          .flops = pairs * size * (200 + 40 * std::log2(size)),
          .launches = 10 * static_cast<double>(tiling.rounds + 1),
          .scratch = (on_gpu ? 3 : 1) * (tiling.pairs + 1) * tiling.bytes + tiling.count * Index{sizeof(TileOrigin)}};
}

Filtering plan_spectral(const Stencil& stencil, const std::vector<double>& weights, const Workspace& workspace) {
  return visit_sample(stencil.sample,
                      [&]<class Sample>(Sample) { return plan_as<Sample>(stencil, weights, workspace); });
}

}  // namespace gpukit
