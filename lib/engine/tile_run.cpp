#include "lib/engine/tile_run.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>

#include "lib/engine/execution.hpp"
#include "lib/engine/stage_errors.hpp"
#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

// What the lanes share.
class Turns {
 public:
  enum Turn : std::uint8_t { kDecoding, kHandingOn };

  std::atomic<Index> next = 0;  // the tile to take, where order matters
  std::mutex writing;           // a file takes one write at a time; queueing once a slot is cheaper than once a run
  std::mutex reporting;

  [[nodiscard]] bool failed() const { return failed_; }

  void fail() {
    const std::scoped_lock lock(mutex_);
    failed_ = true;
    changed_.notify_all();
  }

  // Calls `work` once all earlier tiles have had their turn at it, unless a lane has failed.
  void in_order(Turn turn, Index tile, const std::function<void()>& work) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_.at(turn) == tile || failed_; });
    if (failed_) return;
    lock.unlock();
    work();
    lock.lock();
    ++done_.at(turn);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Index, 2> done_{};
  std::atomic<bool> failed_ = false;
};

bool is_same_problem(const Tile& a, const Tile& b) {
  return a.problem && a.placement && a.placement == b.placement && a.problem->inputs == b.problem->inputs &&
         a.problem->output == b.problem->output;
}

class TileLane {
 public:
  TileLane(const TileRun& job, const Workspace& place, Turns& turns, RunCounters& counters)
      : job_(job), pass_(job.pass), place_(place), turns_(turns), counters_(counters), steps_(pass_.tasks.size()) {
    if (place.card != nullptr) stream_ = place.card->lease_stream();
    place_.stream = stream_.get();
  }

  void run(Index number, bool ordered) {
    const Box box = job_.cut.box(number);
    std::optional<TileWork> work = pass_.work_for(box);
    if (!work) fail(ErrorKind::kMemory, "these stages cannot share their tiles.");
    if (job_.reads_chunks()) {
      // A tile that leaves nothing for the next gives its turn up at once, so no thread waits for its last chunks.
      const std::vector<TileWork::Read> later = reads_after(number, work->reads);
      const bool leaves_chunks = share_chunks(work->reads, later);
      turns_.in_order(Turns::kDecoding, number, [&] {
        if (leaves_chunks) read(work->reads, later);
      });
      if (turns_.failed()) return;
      if (!leaves_chunks) read(work->reads, {});
    } else {
      read(work->reads, {});
    }
    for (TileWork::Item& item : work->items) compute(item, number);
    for (size_t i = 0; i < pass_.results.size(); ++i) {
      if (job_.targets[i].bytes) scatter(pass_.results[i], box, job_.targets[i].bytes);
    }
    if (ordered) hand_on_in_order(number, box);
  }

 private:
  // One box of one value, in this lane's place.
  struct Held {
    TileWork::Read part;
    SharedArray array;
  };

  struct Prepared {
    Tile tile;  // the step refers to its problem
    const Variant* variant = nullptr;
    Step step;
  };

  // The next tile's reads. Where one moves on from this tile's, those of the tiles after it are taken to go on so.
  [[nodiscard]] std::vector<TileWork::Read> reads_after(Index number, const std::vector<TileWork::Read>& own) const {
    if (number + 1 == job_.cut.count()) return {};
    std::vector<TileWork::Read> next = pass_.work_for(job_.cut.box(number + 1)).value_or(TileWork()).reads;
    for (size_t i = 0; i < std::min(own.size(), next.size()); ++i) {
      Box& box = next[i].box;
      for (size_t axis = 0; axis < box.begin.size() && own[i].value == next[i].value; ++axis) {
        if (box.begin[axis] + box.extent[axis] > own[i].box.begin[axis] + own[i].box.extent[axis])
          box.extent[axis] = pass_.specs[next[i].value]->shape[axis] - box.begin[axis];
      }
    }
    return next;
  }

  [[nodiscard]] bool share_chunks(const std::vector<TileWork::Read>& own,
                                  const std::vector<TileWork::Read>& later) const {
    return std::ranges::any_of(own, [&](const TileWork::Read& one) {
      const ChunkReader* const chunks = job_.readers.at(one.value).chunks.get();
      return chunks != nullptr && std::ranges::any_of(later, [&](const TileWork::Read& other) {
               return other.value == one.value && chunks->share_chunks(one.box, other.box);
             });
    });
  }

  // An input stays for as long as one tile after another needs the same part of it.
  void read(const std::vector<TileWork::Read>& reads, const std::vector<TileWork::Read>& later_reads) {
    std::erase_if(held_, [&](const Held& held) { return std::ranges::count(reads, held.part) == 0; });
    for (const TileWork::Read& part : reads) {
      if (std::ranges::count(held_, part, &Held::part) > 0) continue;
      std::vector<Box> later;
      for (const auto others : {std::span(&part + 1, reads.data() + reads.size()), std::span(later_reads)}) {
        for (const TileWork::Read& other : others) {
          if (other.value == part.value) later.push_back(other.box);
        }
      }
      held_.push_back(
          {part, std::make_shared<Array>(job_.readers.at(part.value).read(part.box, later, place_, counters_))});
    }
  }

  // Some rows of a larger box are a view of it, or a copy where a view would not be aligned as kernels need.
  SharedArray rows_of(ValueId value, const Box& box) {
    constexpr Index kAlignment = 256;
    const Held& held = *std::ranges::find_if(
        held_, [&](const Held& each) { return each.part.value == value && holds_rows(each.part.box, box); });
    if (held.part.box == box) return held.array;
    const Spec spec{held.array->dtype(), box.extent};
    const Index offset = (box.begin[0] - held.part.box.begin[0]) * (spec.bytes() / box.extent[0]);
    if (offset % kAlignment == 0)
      return std::make_shared<Array>(borrowed(spec, place_.card, held.array->data() + offset));
    auto copy = std::make_shared<Array>(place_.allocate(spec));
    if (place_.card != nullptr) {
      place_.stream->copy(copy->data(), held.array->data() + offset, spec.bytes());
      place_.wait();
    } else {
      std::copy_n(held.array->data() + offset, spec.bytes(), copy->data());
    }
    return copy;
  }

  // A variant that declines one tile's values leaves that tile to the next variant in the same place.
  void compute(TileWork::Item& item, Index number) {
    const Task& task = pass_.tasks[item.task];
    std::vector<SharedArray> inputs;
    for (size_t i = 0; i < task.inputs.size(); ++i) inputs.push_back(rows_of(task.inputs[i], item.tile.inputs[i]));
    if (!is_same_problem(steps_[item.task].tile, item.tile)) {
      steps_[item.task].step = nullptr;
      steps_[item.task] = {std::move(item.tile)};
    }
    const auto& order = task.choice.order;
    for (auto variant = std::ranges::find(order, pass_.variants[item.task]);;) {
      try {
        held_.push_back({{task.results[0], item.box}, execute(item.task, **variant, inputs, number)});
        return;
      } catch (const Declined&) {
        ++variant;
        if (variant == order.end() || (*variant)->on_gpu() != (place_.card != nullptr)) throw;
      } catch (const Error& error) {
        // The later stages of the pass have begun too. A lack of memory is the whole pass's, which then tries again.
        if (task.stage == pass_.tasks.back().stage || error.kind() == ErrorKind::kMemory) throw;
        rethrow_from_stage(task.stage, job_.reports[task.stage].declaration->name);
      }
    }
  }

  SharedArray execute(size_t index, const Variant& variant, const std::vector<SharedArray>& inputs, Index number) {
    const Task& task = pass_.tasks[index];
    Prepared& prepared = steps_[index];
    const Problem& problem = *prepared.tile.problem;
    if (prepared.variant != &variant) {
      const Phase phase(counters_, &RunCounters::startup, "startup");
      const EnqueuingScope enqueuing(place_);
      prepared.variant = nullptr;
      prepared.step = nullptr;
      prepared.step = problem.prepare(variant, place_);
      prepared.variant = &variant;
    }
    const bool partial = pass_.fold && index + 1 == pass_.tasks.size();
    const Execution execution{problem, prepared.step, job_.names[index],
                              partial ? problem.output->dtype : task.result_type(), job_.settings.repeat};
    const RunCounters before = counters_;
    StepResult told;
    const Execution::Outcome outcome = execution.run(inputs, place_, told, counters_);
    const bool verifies = job_.settings.verify && !problem.forwards && !job_.reports[task.stage].declaration->plain;
    const Check check = verifies ? execution.check(inputs, outcome, place_.on_host()) : Check();

    const std::scoped_lock lock(turns_.reporting);
    StageReport& report = job_.reports[task.stage];
    report.compute += counters_.compute - before.compute;
    report.clipped += counters_.clipped - before.clipped;
    if (number == 0) report.result = merged(std::move(report.result), told.facts);
    if (&variant != pass_.variants[index]) {
      report.variant = &variant;
      report.reason = fmt::format("it took the tiles whose values {} declined", pass_.variants[index]->name);
    }
    if (verifies) record_check(check, outcome.raw->spec.stored(), report);
    return outcome.result;
  }

  void scatter(ValueId value, const Box& box, const ByteWriter& whole) {
    const SharedArray array = rows_of(value, box);
    const ByteWriter writer = box_writer(whole, {array->dtype(), job_.cut.shape}, box);
    const auto write_in_turn = [&](Index offset, std::span<const std::byte> bytes) {
      const std::scoped_lock lock(turns_.writing);
      writer(offset, bytes);
    };
    if (place_.card == nullptr) return write_array(*array, write_in_turn, place_.workers, counters_);
    download(*array, {write_in_turn}, place_.workers, counters_);
  }

  void hand_on_in_order(Index number, const Box& box) {
    const Workspace host = place_.on_host();
    const auto on_host = [&](const SharedArray& array) {
      return array->card == nullptr ? array : std::make_shared<Array>(download(*array, host, counters_));
    };
    const SharedArray partial = pass_.fold ? on_host(held_.back().array) : nullptr;
    std::vector<SharedArray> results(pass_.results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (job_.targets[i].boxes) results[i] = on_host(rows_of(pass_.results[i], box));
    }
    turns_.in_order(Turns::kHandingOn, number, [&] {
      if (partial) pass_.fold->add(box, *partial);
      for (size_t i = 0; i < results.size(); ++i) {
        if (!results[i]) continue;
        const Phase phase(counters_, &RunCounters::write, "write");
        job_.targets[i].boxes({results[i]->buffer.get(), box}, host);
      }
    });
  }

  const TileRun& job_;
  const Pass& pass_;
  ObjectPool<Stream>::Lease stream_;
  Workspace place_;
  Turns& turns_;
  RunCounters& counters_;
  std::vector<Prepared> steps_;  // the last of each task
  std::vector<Held> held_;
};

}  // namespace

bool TileRun::reads_chunks() const {
  return std::ranges::any_of(readers, [](const auto& reader) { return reader.second.chunks != nullptr; });
}

// Where order does not matter, each lane takes a run of neighbouring tiles, which may share an input.
void TileRun::run(const Workspace& place, RunCounters& counters) const {
  const bool ordered = pass.fold || reads_chunks() ||
                       std::ranges::any_of(targets, [](const TileTarget& target) { return !target.bytes; });
  std::vector<RunCounters> parts(static_cast<size_t>(lanes), {.timeline = counters.timeline});
  Turns turns;
  // The lanes mostly wait, so they get a thread each whatever --threads says.
  place.workers.with_threads(lanes).for_ranges(lanes, 1, [&](Index lane, Index /*end*/) {
    try {
      TileLane own(*this, place, turns, parts[lane]);
      const Index end = ordered ? cut.count() : cut.count() * (lane + 1) / lanes;
      for (Index number = ordered ? turns.next++ : cut.count() * lane / lanes; number < end && !turns.failed();
           number = ordered ? turns.next++ : number + 1)
        own.run(number, ordered);
    } catch (...) {
      turns.fail();
      throw;
    }
  });
  for (const RunCounters& part : parts) counters.add(part);
}

}  // namespace gpukit
