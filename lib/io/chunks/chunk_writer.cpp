#include "lib/io/chunks/chunk_writer.hpp"

#include "lib/core/text.hpp"

#include <algorithm>
#include <bit>

namespace gpukit::io {
namespace {

// Filters work across planes, and viewers show one, so a chunk of a volume is a quarter as deep as it is wide.
Shape default_chunk(const Spec& spec) {
  constexpr Index kAmpleBytes = Index{4} << 20;
  const std::string& dims = spec.metadata.dims;
  Shape chunk = spec.shape;
  for (size_t axis = 0; axis < chunk.size(); ++axis) {
    const bool leading =
        axis + 2 < chunk.size() && (dims.empty() ? axis + 3 < chunk.size() : dims[axis] == 'T' || dims[axis] == 'C');
    const bool small_planes = element_count(std::span(chunk).subspan(axis + 1)) < kGrain;
    if ((leading && !small_planes) || chunk[axis] == 0) chunk[axis] = 1;
  }
  const auto weighted = [&](const Index& extent) {
    return extent == 1 ? 0 : extent * (&extent + 2 < &*chunk.end() ? 4 : 1);
  };
  while (element_count(chunk) * size_of(spec.dtype) > kAmpleBytes) {
    Index& longest = *std::ranges::max_element(chunk, {}, weighted);
    longest = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(longest - 1)));
  }
  return chunk;
}

}  // namespace

Shape choose_chunk(const Spec& spec, const OutputSettings& settings) {
  constexpr Index kMostBytes = Index{1} << 30;
  if (settings.chunks.empty()) return default_chunk(spec);
  if (settings.chunks.size() > spec.rank())
    refuse("--chunks has {}, but the result is {}. Give one for each axis.", counted(settings.chunks.size(), "extent"),
           describe(spec.shape));
  Shape chunk = settings.chunks;
  chunk.insert(chunk.begin(), spec.rank() - chunk.size(), 1);
  for (size_t axis = 0; axis < chunk.size(); ++axis)
    chunk[axis] = std::min(chunk[axis], std::max<Index>(spec.shape[axis], 1));
  if (element_count(chunk) * size_of(spec.dtype) > kMostBytes)
    refuse("a chunk of {} elements takes more than 1 GiB. Give smaller --chunks.", describe_extents(chunk));
  return chunk;
}

Sink::Opened ChunkWriter::open() {
  partial_.clear();
  restart();
  return {.boxes = [this](const Region& region, const Workspace& host) { write(region, host); }, .chunk = grid_.chunk};
}

void ChunkWriter::write(const Region& region, const Workspace& host) {
  constexpr Index kShareOfLimit = 8;
  constexpr Index kRunsAThread = 4;  // evens out the threads' loads
  const Index elements = element_count(grid_.chunk);
  const Index room = (host.host_budget != nullptr ? host.host_budget->limit : host_memory_size()) / kShareOfLimit;
  const Workspace own = for_chunks(host, elements * size_of(packing_.from) * 2, room);
  const Box positions = grid_.positions_under(region.box);
  const Index count = element_count(positions.extent);
  const Index round = own.workers.threads() * kRunsAThread * grain_for(elements);
  for (Index first = 0; first < count; first += round) {
    std::vector<std::optional<std::string>> encoded(static_cast<size_t>(std::min(round, count - first)));
    own.workers.for_ranges(std::ssize(encoded), grain_for(elements), [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) encoded[i] = add(region, position_in(positions, first + i), own);
    });
    for (Index i = 0; i < std::ssize(encoded); ++i) {
      if (const std::optional<std::string>& bytes = encoded[i]) store(position_in(positions, first + i), *bytes);
    }
  }
}

// Empty if the chunk still lacks a part.
std::optional<std::string> ChunkWriter::add(const Region& region, const Shape& position, const Workspace& host) {
  const Box within = grid_.clipped_box(position);
  const Box stored = edges_ == Edges::kPadded ? grid_.full_box(position) : within;
  const Box part = overlap(within, region.box);
  const Index count = element_count(stored.extent);
  const Index size = size_of(packing_.from);
  Partial chunk;
  if (part != within) {
    const std::scoped_lock lock(mutex_);
    if (auto known = partial_.extract(position)) chunk = std::move(known.mapped());
  }
  if (!chunk.values) {
    chunk.values = host.allocate_bytes(count * size);
    if (stored != within) std::fill_n(chunk.values.get(), count * size, std::byte{0});
  }
  copy_part(region, {chunk.values.get(), stored}, part, size);
  chunk.filled += element_count(part.extent);
  if (chunk.filled < element_count(within.extent)) {
    const std::scoped_lock lock(mutex_);
    partial_[position] = std::move(chunk);
    return std::nullopt;
  }
  const Index bytes = count * size_of(packing_.to);
  if (packing_.changes_bytes()) {
    Buffer packed = host.allocate_bytes(bytes);
    packing_.pack(chunk.values.get(), packed.get(), count, host.workers);
    chunk.values = std::move(packed);
  }
  return encode(position, {chunk.values.get(), static_cast<size_t>(bytes)});
}

}  // namespace gpukit::io
