// Bytes between a reader or writer and the card, through the ring of pinned slots. No whole copy is ever on the host.
#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/engine/report.hpp"

namespace gpukit {

// The array must outlive these.
ByteReader reader_of(const Array& host_array);
ByteWriter writer_of(Array& host_array);

// One box of an array, as if it were a contiguous array of its own. The first axis wraps round.
ByteReader box_reader(ByteReader whole, const Spec& spec, const Box& box);
ByteWriter box_writer(ByteWriter whole, const Spec& spec, const Box& box);

// All of these wait until the bytes have arrived.
Array upload(const ByteReader& reader, const Spec& spec, const Workspace& workspace, Tally& tally);
Array upload(const Array& host_array, const Workspace& workspace, Tally& tally);
void download(const Array& array, const Sink::Opened& target, const Workers& workers, Tally& tally);
Array download(const Array& array, const Workspace& host, Tally& tally);

}  // namespace gpukit
