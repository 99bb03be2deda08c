// Reads any box of an array that its file keeps in chunks.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "lib/arrays/regions.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

struct Chunks {
  ChunkGrid grid;

  // The values of the chunk at a position in the grid, as an array that starts at the chunk's corner. It may reach past
  // the whole array's edge. Callable from many threads.
  std::function<Array(const Shape& position, const Workspace& host)> decode;
};

// Decodes on all threads. Callable from many threads.
class ChunkReader {
 public:
  // It may hold `room` bytes: chunks that are being decoded, and those that the next box is likely to need again.
  ChunkReader(Chunks chunks, Index element_size, Index room)
      : chunks_(std::move(chunks)), size_(element_size), room_(room) {}

  // A box that reaches past an end of the array wraps round.
  void read(const Region& target, const Workspace& host);

 private:
  struct Entry {
    Index number = 0;
    std::mutex decoding;
    Array values;
  };

  void read_within(const Region& target, const Workspace& host);
  std::shared_ptr<Entry> entry_for(Index number, Index most_kept);

  Chunks chunks_;
  Index size_;
  Index room_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> recent_;  // the last one used comes first
  std::map<Index, decltype(recent_)::iterator> kept_;
};

// A workspace for decoding or encoding chunks of `bytes`, with only as many threads as have `room` for one each. Its
// memory is not counted against the job's limit, since the caller has set that room aside.
Workspace for_chunks(const Workspace& host, Index bytes, Index room);

}  // namespace gpukit
