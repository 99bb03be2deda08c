#include "lib/engine/transfer.hpp"

#include <algorithm>

#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

constexpr int kReaders = 8;  // enough to fill the link from the page cache
constexpr int kWriters = 3;  // a file takes one write at a time; the others fetch meanwhile

ByteReader memory_reader(const std::byte* data) {
  return [data](Index offset, std::span<std::byte> bytes) { std::copy_n(data + offset, bytes.size(), bytes.begin()); };
}

ByteWriter memory_writer(std::byte* data) {
  return [data](Index offset, std::span<const std::byte> bytes) { std::ranges::copy(bytes, data + offset); };
}

// Calls access(offset in the whole array, bytes) for each contiguous run among a box's `bytes` from `offset` on.
template <class Span, class Access>
void for_runs(const Spec& spec, const Box& box, Index offset, Span bytes, const Access& access) {
  if (spec.rank() == 0) return access(offset, bytes);
  size_t cut = spec.rank() - 1;  // the last axis that the box does not span
  while (cut > 0 && box.begin[cut] == 0 && box.extent[cut] == spec.shape[cut]) --cut;
  const Shape strides = strides_of(spec.shape);
  const Index size = size_of(spec.dtype);
  while (!bytes.empty()) {
    Index rest = offset / (strides[cut] * size);
    const Index within = offset % (strides[cut] * size);
    Index start = within;
    Index run = 0;
    for (size_t axis = cut + 1; axis-- > 0;) {
      const Index step = rest % box.extent[axis];
      const Index position = modulo(box.begin[axis] + step, spec.shape[axis]);
      rest /= box.extent[axis];
      start += position * strides[axis] * size;
      if (axis == cut)
        run = std::min(box.extent[axis] - step, spec.shape[axis] - position) * strides[axis] * size - within;
    }
    const auto length = static_cast<size_t>(std::min(run, std::ssize(bytes)));
    access(start, bytes.first(length));
    bytes = bytes.subspan(length);
    offset += static_cast<Index>(length);
  }
}

template <class Work>
double timed(Timeline* timeline, std::string_view name, const Work& work) {
  const Span span(timeline, name);
  const Stopwatch watch;
  work();
  return watch.seconds();
}

// Each thread takes a slot through move(slot, offset, count), which returns the seconds that it spent on the host's
// side. While one thread waits for its copy, others read or write. The wall time is shared out in proportion.
template <class Move>
void through_ring(Card& card, Index bytes, const Workers& workers, int threads, double& host_phase, double& link_phase,
                  const Move& move) {
  const Stopwatch wall;
  std::atomic<double> on_host = 0;
  std::atomic<double> in_all = 0;
  workers.with_threads(std::min(threads, workers.threads()))
      .for_ranges(bytes, Slot::kBytes, [&](Index begin, Index end) {
        const Stopwatch watch;
        on_host += move(*card.lease_slot(), begin, end - begin);
        in_all += watch.seconds();
      });
  const double share = in_all > 0 ? on_host / in_all : 0;
  host_phase += share * wall.seconds();
  link_phase += (1 - share) * wall.seconds();
}

void send(const ByteReader& reader, std::byte* device, Index bytes, const Workspace& workspace, double& read,
          RunCounters& counters) {
  through_ring(*workspace.card, bytes, workspace.workers, kReaders, read, counters.upload,
               [&](Slot& slot, Index offset, Index count) {
                 const double seconds = timed(counters.timeline, "read",
                                              [&] { reader(offset, {slot.pinned.get(), static_cast<size_t>(count)}); });
                 const Span span(counters.timeline, "upload");
                 slot.stream->upload(device + offset, slot.pinned.get(), count);
                 slot.stream->synchronize();
                 return seconds;
               });
}

void receive(Card& card, const std::byte* device, Index bytes, const ByteWriter& writer, const Workers& workers,
             int threads, double& write, RunCounters& counters) {
  through_ring(card, bytes, workers, threads, write, counters.download, [&](Slot& slot, Index offset, Index count) {
    timed(counters.timeline, "download", [&] {
      slot.stream->download(slot.pinned.get(), device + offset, count);
      slot.stream->synchronize();
    });
    return timed(counters.timeline, "write", [&] { writer(offset, {slot.pinned.get(), static_cast<size_t>(count)}); });
  });
}

// Calls copy(to, from, bytes) for the values and, if there are any, the indices.
template <class Copy>
void for_buffers(Array& to, const Array& from, const Copy& copy) {
  copy(to.data(), from.data(), from.spec.value_bytes());
  if (!from.csr) return;
  copy(to.csr->offset_buffer.get(), from.csr->offset_buffer.get(), (from.shape()[0] + 1) * Index{sizeof(Index)});
  copy(to.csr->column_buffer.get(), from.csr->column_buffer.get(), from.spec.stored() * Index{sizeof(std::int32_t)});
}

Array read_array(const ByteReader& reader, const Spec& spec, const Workspace& host, RunCounters& counters) {
  const Phase phase(counters, &RunCounters::read, "read");
  Array array = host.allocate(spec);
  host.workers.for_ranges(spec.bytes(), Slot::kBytes,
                          [&](Index begin, Index end) { reader(begin, {array.data() + begin, array.data() + end}); });
  return array;
}

class ReaderSource final : public Source {
 public:
  ReaderSource(Spec spec, ByteReader reader) : spec_(std::move(spec)), reader_(std::move(reader)) {}

  [[nodiscard]] const Spec& spec() const override { return spec_; }
  ByteReader reader() override { return reader_; }

  Array load(const Workspace& host) override {
    RunCounters uncounted;
    return read_array(reader_, spec_, host, uncounted);
  }

 private:
  Spec spec_;
  ByteReader reader_;
};

}  // namespace

std::unique_ptr<Source> source_of(Spec spec, ByteReader reader) {
  return std::make_unique<ReaderSource>(std::move(spec), std::move(reader));
}

ByteReader reader_of(const Array& host_array) { return memory_reader(host_array.data()); }
ByteWriter writer_of(Array& host_array) { return memory_writer(host_array.data()); }

Array PartReader::read(const Box& box, std::span<const Box> later, const Workspace& place,
                       RunCounters& counters) const {
  const Spec spec{whole.dtype, box.extent};
  if (bytes) {
    const ByteReader runs = [&](Index offset, std::span<std::byte> part) { for_runs(whole, box, offset, part, bytes); };
    return place.card != nullptr ? upload(runs, spec, place, counters) : read_array(runs, spec, place, counters);
  }
  Array array = place.on_host().allocate(spec);
  {
    const Phase phase(counters, &RunCounters::read, "read");
    chunks->read({array.data(), box}, later, place.on_host());
  }
  return place.card != nullptr ? upload(array, place, counters) : std::move(array);
}

ByteWriter box_writer(ByteWriter whole, const Spec& spec, const Box& box) {
  return [whole = std::move(whole), spec, box](Index offset, std::span<const std::byte> bytes) {
    for_runs(spec, box, offset, bytes, whole);
  };
}

void write_array(const Array& array, const ByteWriter& writer, const Workers& workers, RunCounters& counters) {
  const Phase phase(counters, &RunCounters::write, "write");
  workers.with_threads(1).for_ranges(array.spec.bytes(), 4 * Slot::kBytes, [&](Index begin, Index end) {
    writer(begin, {array.data() + begin, array.data() + end});
  });
}

Array upload(const ByteReader& reader, const Spec& spec, const Workspace& workspace, RunCounters& counters) {
  Array array = workspace.allocate(spec);
  send(reader, array.data(), spec.bytes(), workspace, counters.read, counters);
  ++counters.uploads;
  return array;
}

Array upload(const Array& host_array, const Workspace& workspace, RunCounters& counters) {
  Array array = workspace.allocate(host_array.spec);
  for_buffers(array, host_array, [&](std::byte* to, const std::byte* from, Index bytes) {
    send(memory_reader(from), to, bytes, workspace, counters.upload, counters);
  });
  ++counters.uploads;
  return array;
}

void download(const Array& array, const Sink::Opened& target, const Workers& workers, RunCounters& counters) {
  receive(*array.card, array.data(), array.spec.bytes(), target.writer, workers, target.in_order ? 1 : kWriters,
          counters.write, counters);
  ++counters.downloads;
}

void download(const Array& array, Array& copy, const Workers& workers, RunCounters& counters) {
  for_buffers(copy, array, [&](std::byte* to, const std::byte* from, Index bytes) {
    receive(*array.card, from, bytes, memory_writer(to), workers, kReaders, counters.download, counters);
  });
  ++counters.downloads;
}

Array download(const Array& array, const Workspace& host, RunCounters& counters) {
  Array copy = host.allocate(array.spec);
  download(array, copy, host.workers, counters);
  return copy;
}

}  // namespace gpukit
