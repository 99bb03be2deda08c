// Bytes between a reader or writer and the card, through the ring of pinned slots. No whole copy is ever on the host.
#pragma once

#include "lib/engine/report.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit {

// The array must outlive these.
ByteReader reader_of(const Array& host_array);
ByteWriter writer_of(Array& host_array);

std::unique_ptr<Source> source_of(Spec spec, ByteReader reader);

// Reads boxes of one array, in one of two ways. A box that reaches past an end wraps round.
struct PartReader {
  Spec whole;
  ByteReader bytes;
  std::shared_ptr<ChunkReader> chunks;

  // `later` is as for ChunkReader.
  [[nodiscard]] Array read(const Box& box, std::span<const Box> later, const Workspace& place,
                           RunCounters& counters) const;
};

// One box of an array, as if it were a contiguous array of its own.
ByteWriter box_writer(ByteWriter whole, const Spec& spec, const Box& box);

void write_array(const Array& array, const ByteWriter& writer, const Workers& workers, RunCounters& counters);

// All of these wait until the bytes have arrived.
Array upload(const ByteReader& reader, const Spec& spec, const Workspace& workspace, RunCounters& counters);
Array upload(const Array& host_array, const Workspace& workspace, RunCounters& counters);
void download(const Array& array, const Sink::Opened& target, const Workers& workers, RunCounters& counters);
void download(const Array& array, Array& copy, const Workers& workers, RunCounters& counters);
Array download(const Array& array, const Workspace& host, RunCounters& counters);

}  // namespace gpukit
