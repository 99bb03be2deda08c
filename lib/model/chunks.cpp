#include "lib/model/chunks.hpp"

#include <algorithm>

namespace gpukit {

Workspace for_chunks(const Workspace& host, Index bytes, Index room) {
  constexpr Index kCopies = 3;  // compressed, on its way through a filter, and plain
  Workspace own = host.on_host();
  own.host_budget = nullptr;
  own.workers = host.workers.with_threads(
      static_cast<int>(std::clamp<Index>(room / kCopies / std::max<Index>(bytes, 1), 1, host.workers.threads())));
  return own;
}

// Each copy of the array that the box meets is read by moving the box onto the array.
void ChunkReader::read(const Region& target, const Workspace& host) {
  const Shape& shape = chunks_.grid.shape;
  if (element_count(target.box.extent) == 0) return;
  Box copies = target.box;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Index within = modulo(target.box.begin[axis], shape[axis]);
    copies.begin[axis] = (target.box.begin[axis] - within) / shape[axis];
    copies.extent[axis] = divide_up(within + target.box.extent[axis], shape[axis]);
  }
  for (Index i = 0; i < element_count(copies.extent); ++i) {
    Region moved = target;
    const Shape copy = position_in(copies, i);
    for (size_t axis = 0; axis < shape.size(); ++axis) moved.box.begin[axis] -= copy[axis] * shape[axis];
    read_within(moved, host);
  }
}

void ChunkReader::read_within(const Region& target, const Workspace& host) {
  constexpr Index kBoxesKept = 3;  // the two lanes', and the one before, whose margin they share
  const ChunkGrid& grid = chunks_.grid;
  const Box wanted = overlap(target.box, Box::whole(grid.shape));
  const Box positions = grid.positions_under(wanted);
  const Index count = element_count(positions.extent);
  const Index elements = element_count(grid.chunk);
  const Workspace own = for_chunks(host, elements * size_, room_ / 4);
  const Box first = grid.clipped_box(positions.begin);
  const Box last = grid.clipped_box(position_in(positions, count - 1));
  const bool cuts_chunks = overlap(first, wanted) != first || overlap(last, wanted) != last;
  const Index most_kept = std::clamp<Index>(room_ / 2 / (elements * size_), 1, kBoxesKept * count);
  own.workers.for_ranges(count, grain_for(elements), [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Shape position = position_in(positions, i);
      const auto entry = cuts_chunks ? entry_for(grid.number_of(position), most_kept) : std::make_shared<Entry>();
      if (const std::scoped_lock lock(entry->decoding); !entry->values.buffer)
        entry->values = chunks_.decode(position, own);
      const Box box = grid.full_box(position);
      copy_part({entry->values.data(), {box.begin, entry->values.shape()}}, target, overlap(box, wanted), size_);
    }
  });
}

std::shared_ptr<ChunkReader::Entry> ChunkReader::entry_for(Index number, Index most_kept) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = kept_.find(number); known != kept_.end()) {
    recent_.splice(recent_.begin(), recent_, known->second);
    return recent_.front();
  }
  for (; std::ssize(recent_) >= most_kept; recent_.pop_back()) kept_.erase(recent_.back()->number);
  recent_.emplace_front(std::make_shared<Entry>())->number = number;
  kept_[number] = recent_.begin();
  return recent_.front();
}

}  // namespace gpukit
