#include "lib/engine/delivery.hpp"

#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

// Whole elements at a time, since a reader may have to convert them.
void copy_through(const ByteReader& reader, const ByteWriter& writer, Index bytes, const Workspace& host,
                  RunCounters& counters) {
  constexpr Index kLargestElement = 16;
  const Phase phase(counters, &RunCounters::write, "write");
  const Index limit = host.host_budget != nullptr ? host.host_budget->limit : kNoLimit;
  const Index run = std::min(Slot::kBytes, (limit / 4 / kLargestElement + 1) * kLargestElement);
  const Buffer buffer = host.allocate_bytes(run);
  host.workers.with_threads(1).for_ranges(bytes, run, [&](Index begin, Index end) {
    const std::span part(buffer.get(), static_cast<size_t>(end - begin));
    reader(begin, part);
    writer(begin, part);
  });
}

// From a card or a temporary file to a sink of chunks, in bands of whole chunks where the memory allows.
void copy_in_bands(Operand& value, const Sink::Opened& sink, const Workspace& workspace, RunCounters& counters) {
  const Workspace host = workspace.on_host();
  const Spec& spec = value.spec();
  const Index row_bytes = spec.bytes() / spec.shape[0];
  const Index most = host.host_budget != nullptr ? host.host_budget->limit / 4 : kNoLimit;
  const Index ample = divide_up(divide_up(kLargestDecodedWhole, row_bytes), sink.chunk[0]) * sink.chunk[0];
  const Index rows = std::clamp<Index>(most / row_bytes, 1, ample);
  const SharedArray on_card = value.card() != nullptr ? value.fetch(false, workspace, counters) : nullptr;
  const PartReader reader = on_card ? PartReader() : value.reader(host, counters);
  for (Box box = Box::whole(spec.shape); box.begin[0] < spec.shape[0]; box.begin[0] += rows) {
    box.extent[0] = std::min(rows, spec.shape[0] - box.begin[0]);
    Box rest = box;
    rest.begin[0] += box.extent[0];
    rest.extent[0] = spec.shape[0] - rest.begin[0];
    Array band =
        on_card
            ? download(borrowed({spec.dtype, box.extent}, on_card->card, on_card->data() + box.begin[0] * row_bytes),
                       host, counters)
            : reader.read(box, {&rest, 1}, host, counters);
    const Phase phase(counters, &RunCounters::write, "write");
    sink.boxes({band.data(), box}, host);
  }
}

bool is_written_sparse(const Spec& spec, const Settings& settings) {
  if (settings.sparse_outputs && spec.rank() == 2) return true;
  if (!spec.sparse() || !spec.metadata.expands) return spec.sparse();
  const double bytes = static_cast<double>(spec.shape[0]) * static_cast<double>(spec.shape[1] * size_of(spec.dtype));
  return bytes > static_cast<double>(std::min(settings.host_memory_limit, host_memory_size()));
}

}  // namespace

Sink::Written deliver(Operand& value, Sink& sink, const Settings& settings, const Workspace& workspace,
                      RunCounters& counters) {
  const Spec& spec = value.spec();
  const Workspace host = workspace.on_host();
  const bool sparse = (sink.is_in_memory() && spec.sparse()) || is_written_sparse(spec, settings);
  if (sink.is_in_memory()) {
    sink.keep(value.fetch(sparse, !sparse && value.card() != nullptr ? workspace : host, counters));
    return {spec};
  }
  if (sparse != spec.sparse()) {
    const SharedArray converted = value.fetch(sparse, host, counters);
    const Phase phase(counters, &RunCounters::write, "write");
    return sink.write(*converted, host);
  }
  const bool elsewhere = value.card() != nullptr || value.has_source();
  const Sink::Opened opened = elsewhere && spec.stored() > 0 && !spec.sparse() ? sink.open(spec, host) : Sink::Opened();
  if (opened.writer && value.card() != nullptr) {
    download(*value.fetch(false, workspace, counters), opened, workspace.workers, counters);
    return {sink.as_stored(spec)};
  }
  if (opened.writer && !value.chunk_shape()) {
    copy_through(value.reader(host, counters).bytes, opened.writer, spec.bytes(), host, counters);
    return {sink.as_stored(spec)};
  }
  if (opened.boxes && spec.rank() > 0) {
    copy_in_bands(value, opened, workspace, counters);
    return {sink.as_stored(spec)};
  }
  if (value.card() != nullptr && value.card()->device().codec() != nullptr && !spec.sparse() &&
      settings.card_takes(sink.needs().card_encoding.times(spec.stored()))) {
    const Phase phase(counters, &RunCounters::write, "write");
    if (const auto written = sink.write_on_card(*value.fetch(false, workspace, counters), workspace)) {
      ++counters.encoded;
      return *written;
    }
  }
  const SharedArray array = value.fetch(spec.sparse(), host, counters);
  const Phase phase(counters, &RunCounters::write, "write");
  return sink.write(*array, host);
}

void deliver_together(const Operands& values, Sink& sink, const Workspace& host, RunCounters& counters) {
  std::vector<const Array*> arrays;
  for (const auto& value : values) arrays.push_back(value->fetch(false, host, counters).get());
  const Phase phase(counters, &RunCounters::write, "write");
  sink.write_together(arrays, host);
}

}  // namespace gpukit
