#include "lib/engine/delivery.hpp"

#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

void copy_through(const ByteReader& reader, const ByteWriter& writer, Index bytes, const Workspace& host,
                  RunCounters& counters) {
  const Phase phase(counters, &RunCounters::write, "write");
  const Index run = std::min(Slot::kBytes, host.host_budget != nullptr ? host.host_budget->limit / 4 + 1 : kNoLimit);
  const Buffer buffer = host.allocate_bytes(run);
  host.workers.with_threads(1).for_ranges(bytes, run, [&](Index begin, Index end) {
    const std::span part(buffer.get(), static_cast<size_t>(end - begin));
    reader(begin, part);
    writer(begin, part);
  });
}

}  // namespace

Delivery deliver(Operand& value, Sink& sink, const Settings& settings, const Workspace& workspace,
                 RunCounters& counters) {
  const Spec& spec = value.spec();
  const Workspace host = workspace.on_host();
  const bool elsewhere = value.card() != nullptr || value.has_source();
  if (const Sink::Opened opened = elsewhere && spec.stored() > 0 && !spec.sparse() ? sink.open(spec) : Sink::Opened();
      opened.writer) {
    if (value.card() != nullptr) {
      download(*value.fetch(false, workspace, counters), opened, workspace.workers, counters);
    } else {
      copy_through(value.reader(host, counters), opened.writer, spec.bytes(), host, counters);
    }
    return {{spec}};
  }
  if (const CodecWork work = sink.needs().card_encoding;
      value.card() != nullptr && spec.stored() > 0 && !spec.sparse() && settings.card_encodes(work)) {
    const Phase phase(counters, &RunCounters::write, "write");
    if (const auto written = sink.write_on_card(*value.fetch(false, workspace, counters), workspace)) {
      ++counters.encoded;
      return {*written, work.library};
    }
  }
  const SharedArray array = value.fetch(spec.sparse(), host, counters);
  const Phase phase(counters, &RunCounters::write, "write");
  return {sink.write(*array, host)};
}

void deliver_together(const Operands& values, Sink& sink, const Workspace& host, RunCounters& counters) {
  std::vector<const Array*> arrays;
  for (const auto& value : values) arrays.push_back(value->fetch(false, host, counters).get());
  const Phase phase(counters, &RunCounters::write, "write");
  sink.write_together(arrays, host);
}

}  // namespace gpukit
