// Where a chain's arrays come from and go to. lib/io implements these for files.
#pragma once

#include <functional>
#include <span>

#include "lib/model/chunks.hpp"

namespace gpukit {

// Access to an array's row-major bytes, by offset. Callable from many threads at once.
using ByteReader = std::function<void(Index offset, std::span<std::byte> bytes)>;
using ByteWriter = std::function<void(Index offset, std::span<const std::byte> bytes)>;

// Takes one box of an array. The boxes come one at a time, and cover the array once.
using BoxWriter = std::function<void(const Region& region, const Workspace& host)>;

// Decoding or encoding that a card could take off the CPU.
struct CodecWork {
  double seconds = 0;            // of one core, roughly; 0 if the card cannot do it
  double break_even = 0;         // with fewer seconds, the card gains nothing
  bool threaded = false;         // the CPU would share it among its threads
  bool shares_launches = false;  // the card would serve the lanes of a batch together

  [[nodiscard]] CodecWork times(Index count) const {
    return {seconds * static_cast<double>(count), break_even, threaded, shares_launches};
  }

  bool operator==(const CodecWork&) const = default;
};

// Knows its Spec from the header alone, so that a job is planned before any value is read.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const Spec& spec() const = 0;
  virtual Array load(const Workspace& host) = 0;

  // The two ways to read a part. Both are empty if the values have to be decoded as a whole.
  virtual ByteReader reader() { return {}; }
  [[nodiscard]] virtual std::optional<Chunks> chunks() const { return {}; }

  // Decodes straight into the workspace's card. Empty where that cannot be done; load() always can.
  virtual std::optional<Array> load_on_card(const Workspace& /*workspace*/) { return {}; }

  [[nodiscard]] virtual CodecWork card_decoding() const { return {}; }

  // Asks the system to fetch the file from its disk, for as long as `wanted` says so.
  virtual void prefetch(const std::function<bool()>& /*wanted*/) {}

  // What the file holds besides this array, such as "its other pages". Writing over the file would lose it.
  std::string unread;
};

// Nothing is visible at the target before commit(), unless the target is a pipe or a device.
class Sink {
 public:
  // At most one of the two writers is set; neither if the format needs the array as a whole.
  struct Opened {
    ByteWriter writer;
    bool in_order = false;  // the bytes must come from first to last
    BoxWriter boxes;
    Shape chunk;  // boxes that cut a chunk of this shape make the sink hold it until it is complete
  };
  struct Written {
    Spec spec;  // as stored
    Index clipped = 0;
  };

  // What a plan has to know.
  struct Needs {
    bool picture = false;
    std::optional<DType> deepest;  // of a format of levels that takes a picture's values as they are
    CodecWork card_encoding;       // of one sample
    bool file = false;

    bool operator==(const Needs&) const = default;
  };

  virtual ~Sink() = default;

  [[nodiscard]] virtual Needs needs() const { return {}; }

  // Refuses, before any work, a result that the format cannot hold.
  virtual void accept(const Spec& /*spec*/) const {}

  // What the file will hold of a result that goes through open().
  [[nodiscard]] virtual Spec as_stored(const Spec& spec) const { return spec; }

  // Either open() and its writer, or write(). Each open() starts the array anew, so one that goes unused does no harm.
  virtual Opened open(const Spec& /*spec*/, const Workspace& /*host*/) { return {}; }
  virtual Written write(const Array& array, const Workspace& host) = 0;

  // A sink in memory is given the array itself, wherever that is, in place of write(). It may also offer the very
  // memory that a step is to fill in the workspace's place; empty if it has none for such an array.
  [[nodiscard]] virtual bool is_in_memory() const { return false; }
  virtual void keep(const SharedArray& /*array*/) {}
  virtual std::optional<Array> place_for(const Spec& /*spec*/, const Workspace& /*place*/) { return {}; }

  // Several results in one file. Only a sink that was opened for several is given them.
  virtual void write_together(std::span<const Array* const> /*arrays*/, const Workspace& /*host*/) {}

  // Takes host arrays that are the result's rows, in order. Empty if the format needs them all at once. One that
  // goes unused does no harm.
  using BandWriter = std::function<void(const Array& band, const Workspace& host)>;
  virtual BandWriter open_bands(const Spec& /*spec*/, const Workspace& /*host*/) { return {}; }

  // Encodes an array on its card. Empty, with nothing written, where that cannot be done.
  virtual std::optional<Written> write_on_card(const Array& /*array*/, const Workspace& /*workspace*/) { return {}; }

  // The first puts what was written on the disk, and the second gives it its name.
  virtual void sync() {}
  virtual void commit() = 0;
};

}  // namespace gpukit
