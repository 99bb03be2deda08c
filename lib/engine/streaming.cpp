#include "lib/engine/streaming.hpp"

#include <algorithm>
#include <ranges>

#include "lib/core/stopwatch.hpp"
#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

constexpr int kLanes = 2;
// Boxes are kept wide, because writing a file in runs of 8 KiB takes three times as long as writing it whole, while
// scattered reads run in parallel.
constexpr Index kWidthOverHeight = 8;

// The boxes of one size that cover a shape, numbered down the first axis. So in a product, a panel of B stays on the
// card while the rows of A, which are contiguous in their file, pass by.
struct Cut {
  Shape shape;
  Shape tile;

  [[nodiscard]] Index count() const {
    Index boxes = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) boxes *= divide_up(shape[axis], tile[axis]);
    return boxes;
  }

  [[nodiscard]] Box box(Index number) const {
    Box result = Box::whole(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Index along = divide_up(shape[axis], tile[axis]);
      result.begin[axis] = number % along * tile[axis];
      result.extent[axis] = std::min(tile[axis], shape[axis] - result.begin[axis]);
      number /= along;
    }
    return result;
  }
};

// The first box may be short of a halo, and so may the second if it is the last.
Index bytes_of_a_piece(const Streaming& s, const Cut& cut) {
  std::vector<DType> types;
  for (const Spec& input : s.inputs) types.push_back(input.dtype);
  Index most = 0;
  for (const Index number : {Index{0}, cut.count() / 2}) {
    const Piece piece = s.problem.piece(cut.box(number));
    most =
        std::max(most, resident_bytes(*piece.problem, types, s.result_type) + piece.problem->cost(s.variant).scratch);
  }
  return most;
}

// Gives up height for as many columns as then fit in `most` bytes a piece.
Cut widened(const Streaming& s, Cut cut, Index most) {
  const std::vector<size_t> axes = s.problem.cuttable_axes();
  const size_t down = cut.shape.size() - 2;
  if (axes.size() < 2 || std::ranges::count(axes, down) == 0 || std::ranges::count(axes, down + 1) == 0) return cut;
  const Index width = cut.shape.back();
  for (Cut next = cut; cut.tile.back() < std::min(width, kWidthOverHeight * next.tile[down]) && next.tile[down] > 1;) {
    next.tile[down] = divide_up(next.tile[down], 2);
    const auto fewer = std::views::iota(Index{1}, divide_up(width, cut.tile.back()));
    const auto across = std::ranges::partition_point(fewer, [&](Index boxes) {
      next.tile.back() = divide_up(width, boxes);
      return bytes_of_a_piece(s, next) > most;
    });
    if (across == fewer.end()) continue;
    next.tile.back() = divide_up(width, *across);
    cut = next;
  }
  return cut;
}

// Halves whichever axis frees the most until a piece fits.
Cut cut_to_fit(const Streaming& s, Index room) {
  constexpr Index kSlack = 16;  // a sixteenth of the room is left for constants and counters
  const Index most = (room - room / kSlack) / kLanes;
  Cut cut{s.problem.output->shape, s.problem.output->shape};
  for (Index bytes = bytes_of_a_piece(s, cut); bytes > most; bytes = bytes_of_a_piece(s, cut)) {
    std::optional<std::tuple<Index, Index, size_t>> best;
    for (const size_t axis : s.problem.cuttable_axes()) {
      if (cut.tile[axis] == 1) continue;
      Cut halved = cut;
      halved.tile[axis] = divide_up(cut.tile[axis], 2);
      const std::tuple candidate(bytes_of_a_piece(s, halved),
                                 -cut.tile[axis] * (axis + 1 < cut.tile.size() ? kWidthOverHeight : 1), axis);
      if (!best || candidate < *best) best = candidate;
    }
    if (!best) {
      fail(ErrorKind::kMemory,
           "even in pieces, this job needs {} of GPU memory, but it may use {}. Raise --memory-limit or use --backend "
           "cpu.",
           describe_bytes(static_cast<double>(kLanes * bytes) * kSlack / (kSlack - 1)),
           describe_bytes(static_cast<double>(room)));
    }
    cut.tile[std::get<2>(*best)] = divide_up(cut.tile[std::get<2>(*best)], 2);
  }
  return widened(s, cut, most);
}

struct Lanes {
  std::atomic<bool> failed = false;
  std::mutex writing;  // a file takes one write at a time; queueing once a slot is cheaper than once a run
};

// Takes boxes `first` to `end`. An input stays on the card for as long as one box after another needs the same part.
void run_lane(const Streaming& s, const Cut& cut, Index first, Index end, Workspace workspace, Lanes& lanes,
              Tally& tally) {
  const auto stream = workspace.card->lease_stream();
  workspace.stream = stream.get();
  std::vector<Box> held(s.inputs.size());
  std::vector<SharedArray> inputs(s.inputs.size());
  for (Index number = first; number < end && !lanes.failed; ++number) {
    const Box box = cut.box(number);
    const Piece piece = s.problem.piece(box);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] && held[i] == piece.inputs[i]) continue;
      held[i] = piece.inputs[i];
      inputs[i].reset();
      inputs[i] = std::make_shared<Array>(upload(box_reader(s.readers[i], s.inputs[i], held[i]),
                                                 {s.inputs[i].dtype, held[i].extent}, workspace, tally));
    }
    const Stopwatch preparing;
    const Step step = piece.problem->prepare(s.variant, workspace);
    tally.startup += preparing.seconds();
    Facts facts;
    const auto outcome =
        Execution{*piece.problem, step, s.names, s.result_type, s.repeat}.run(inputs, workspace, facts, tally);
    const ByteWriter scatter = box_writer(s.writer, {s.result_type, cut.shape}, box);
    const auto write_in_turn = [&](Index offset, std::span<const std::byte> bytes) {
      const std::scoped_lock lock(lanes.writing);
      scatter(offset, bytes);
    };
    download(*outcome.result, {write_in_turn}, workspace.workers, tally);
  }
}

}  // namespace

Index Streaming::run(Index room, const Workspace& workspace, Tally& tally) const {
  const Cut cut = cut_to_fit(*this, room);
  std::vector<Tally> tallies(kLanes, {.timeline = tally.timeline});
  Lanes lanes;
  // The lanes mostly wait, so they get a thread each whatever --threads says.
  workspace.workers.with_threads(kLanes).for_ranges(kLanes, 1, [&](Index lane, Index /*end*/) {
    try {
      run_lane(*this, cut, cut.count() * lane / kLanes, cut.count() * (lane + 1) / kLanes, workspace, lanes,
               tallies[lane]);
    } catch (...) {
      lanes.failed = true;
      throw;
    }
  });
  for (const Tally& part : tallies) tally.add(part);
  return cut.count();
}

}  // namespace gpukit
