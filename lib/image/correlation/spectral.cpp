// Overlap-save: tiles go through the transform a round at a time, so the scratch does not grow with the input.
#include "kernels/convolve/spectral.hpp"

#include <atomic>
#include <bit>

#include "lib/device/for_each.hpp"
#include "lib/fourier/transform.hpp"
#include "lib/image/correlation/correlation.hpp"
#include "lib/image/correlation/spectral_rows.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

// The tiles along one axis.
struct Side {
  int bits = 0;
  Index step = 1;  // outputs a tile
  Index tiles = 0;

  // The length that wastes least, counting that longer transforms are slower.
  Side(Index outputs, Index taps, bool on_gpu) {
    const int fast_bits = on_gpu ? 9 : 8;
    double least = HUGE_VAL;
    for (int b = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(taps - 1)));; ++b) {
      const Index valid = (Index{1} << b) - taps + 1;
      const Index count = divide_up(outputs, valid);
      if (const double work = static_cast<double>(count << b) * (1 + 0.15 * std::max(0, b - fast_bits)); work < least) {
        least = work;
        std::tie(bits, step, tiles) = std::tie(b, valid, count);
      }
      if (count == 1 || taps == 1) return;
    }
  }
};

struct Tiling {
  Tiling(const Stencil& s, bool on_gpu)
      : planes(s.out_depth, s.planes, on_gpu),
        rows(s.out_height, s.rows, on_gpu),
        columns(s.out_width, s.columns, on_gpu),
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

// What a sweep works with. The sums of each pair of tiles are made in `room`, which holds `pairs` of them.
template <class Sample>
struct Sweeper {
  using T = Filtered<Sample>;
  Tiling tiling;
  Transform forward;  // on a GPU of a round's pairs, on the CPU of one
  Transform back;
  std::shared_ptr<T> weights;
  std::shared_ptr<Complex<T>> spectrum;  // of the weights
  std::shared_ptr<Complex<T>> room;
  std::shared_ptr<int> faulty;

  // Each step is one launch for a whole round of tiles.
  void in_rounds(const SpectralTiles& all, const Sample* in, const Target& target, const Workspace& place) const {
    const Index elements = tiling.pairs * tiling.size;
    for (Index first = 0; first < tiling.count; first += 2 * tiling.pairs) {
      const SpectralTiles round = all.from(first);
      for_each(place, elements, CutTiles<Sample>{round, in, room.get(), faulty.get()});
      forward(room.get(), room.get(), place);
      for_each(place, elements, MultiplySpectra<T>{room.get(), spectrum.get(), tiling.size});
      back(room.get(), room.get(), place);
      for_each(place, elements, JoinTiles<Sample>{round, room.get(), in, weights.get(), target});
    }
  }

  // A thread takes one pair through all steps, while that is in its cache.
  void pair_by_pair(const SpectralTiles& all, const Sample* in, const Target& target, const Workspace& host) const {
    const Index slots = std::min<Index>(tiling.pairs, host.workers.threads());
    Workspace share = host;
    share.workers = host.workers.with_threads(static_cast<int>(divide_up(host.workers.threads(), slots)));
    std::atomic<Index> next = 0;
    host.workers.for_ranges(slots, 1, [&](Index slot, Index /*end*/) {
      Complex<T>* const sums = room.get() + slot * tiling.size;
      for (Index first = next.fetch_add(2); first < tiling.count; first = next.fetch_add(2)) {
        const SpectralTiles pair = all.from(first);
        cut_by_rows(CutTiles<Sample>{pair, in, sums, faulty.get()}, share.workers);
        forward(sums, sums, share);
        multiply_spectra(sums, spectrum.get(), tiling.size, share.workers);
        back(sums, sums, share);
        join_by_rows(JoinTiles<Sample>{pair, sums, in, weights.get(), target}, share);
      }
    });
  }
};

template <class Sample>
Filtering plan_as(const Stencil& s, const std::vector<double>& given, const Workspace& workspace) {
  using T = Filtered<Sample>;
  const bool on_gpu = workspace.card != nullptr;
  const Tiling tiling(s, on_gpu);
  const Sweeper<Sample> sweeper{tiling,
                                plan_tiles<T>(tiling, on_gpu ? tiling.pairs : 1, false, workspace),
                                plan_tiles<T>(tiling, on_gpu ? tiling.pairs : 1, true, workspace),
                                place_weights<T>(given, workspace),
                                workspace.scratch<Complex<T>>(tiling.size),
                                workspace.scratch<Complex<T>>(tiling.pairs * tiling.size),
                                workspace.scratch<int>(1)};
  return [=, single = plan_tiles<T>(tiling, 1, false, workspace),
          origins = workspace.constants(tiling.origins(s.channels))](const void* input, const Target& target,
                                                                     const Workspace& place) {
    const auto sweep = [&](SpectralPass kind) {
      const SpectralTiles all{
          s, tiling.planes.bits, tiling.rows.bits, tiling.columns.bits, origins.get(), tiling.count, kind};
      for_each(place, tiling.size, PadWeights<T>{all, sweeper.weights.get(), sweeper.spectrum.get()});
      single(sweeper.spectrum.get(), sweeper.spectrum.get(), place);
      if (on_gpu) return sweeper.in_rounds(all, static_cast<const Sample*>(input), target, place);
      sweeper.pair_by_pair(all, static_cast<const Sample*>(input), target, place);
    };
    place.zero(sweeper.faulty.get(), sizeof(int));
    sweep(SpectralPass::kSums);
    if (place.fetch(sweeper.faulty.get(), 1)[0] != 0) sweep(SpectralPass::kFaults);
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
