#pragma once

#include <map>

#include "lib/io/array_writer.hpp"

namespace gpukit::io {

// The shape that --chunks gives, or else one of a few MiB that is thin along time and channels.
Shape choose_chunk(const Spec& spec, const OutputSettings& settings);

// Cuts the boxes that it is given into chunks, and has those encoded on all threads.
class ChunkWriter : public ArrayWriter {
 public:
  Sink::Opened open() final;

 protected:
  enum class Edges : std::uint8_t { kPadded, kClipped };  // how chunks that reach past the array are stored

  ChunkWriter(ChunkGrid grid, const Packing& packing, Edges edges)
      : grid_(std::move(grid)), packing_(packing), edges_(edges) {}

  // Called from many threads, with packed values. What it returns goes to store(), which is called from one thread at a
  // time and in an order that does not depend on timing.
  virtual std::string encode(const Shape& position, std::span<std::byte> values) = 0;
  virtual void store(const Shape& /*position*/, std::string_view /*encoded*/) {}

  // Forgets the chunks that were stored.
  virtual void restart() {}

  ChunkGrid grid_;
  Packing packing_;

 private:
  struct Partial {
    Buffer values;
    Index filled = 0;  // elements
  };

  void write(const Region& region, const Workspace& host);
  std::optional<std::string> add(const Region& region, const Shape& position, const Workspace& host);

  Edges edges_;
  std::mutex mutex_;
  std::map<Shape, Partial> partial_;  // chunks that a box has cut, by position
};

}  // namespace gpukit::io
