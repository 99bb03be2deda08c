// Where a chain's arrays come from and go to. lib/io implements these for files.
#pragma once

#include <functional>
#include <span>

#include "lib/core/workspace.hpp"

namespace gpukit {

// Access to an array's row-major bytes, by offset. Callable from many threads at once.
using ByteReader = std::function<void(Index offset, std::span<std::byte> bytes)>;
using ByteWriter = std::function<void(Index offset, std::span<const std::byte> bytes)>;

// How many pictures a process decodes, and how many at once. That decides which of a card's decoders is the quicker.
struct Crowd {
  Index jobs = 1;
  int lanes = 1;
};

// Knows its Spec from the header alone, so that a job is planned before any value is read.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const Spec& spec() const = 0;
  virtual Array load(const Workspace& host) = 0;

  // Empty if the values have to be decoded as a whole.
  virtual ByteReader reader() { return {}; }

  // Decodes straight into the workspace's card. Empty where that cannot be done; load() always can.
  virtual std::optional<Array> load_on_card(const Crowd& /*crowd*/, const Workspace& /*workspace*/) { return {}; }

  // The seconds of one core that this would save, roughly; 0 if there is no point in trying.
  [[nodiscard]] virtual double saved_by_card() const { return 0; }

  // Asks the system to fetch the file from its disk, for as long as `wanted` says so.
  virtual void prefetch(const std::function<bool()>& /*wanted*/) {}
};

// Nothing is visible at the target before commit(), unless the target is a pipe or a device.
class Sink {
 public:
  struct Opened {
    ByteWriter writer;      // empty if the format needs the array as a whole
    bool in_order = false;  // the bytes must come from first to last
  };
  struct Written {
    Spec spec;  // as stored
    Index clipped = 0;
  };

  // What a plan has to know.
  struct Needs {
    bool picture = false;
    std::optional<DType> deepest;  // of a format of levels that takes a picture's values as they are
    bool jpeg = false;             // whether it is one of the two that a card encodes
    bool png = false;
    bool file = false;

    bool operator==(const Needs&) const = default;
  };

  virtual ~Sink() = default;

  [[nodiscard]] virtual Needs needs() const { return {}; }

  // Refuses, before any work, a result that the format cannot hold.
  virtual void accept(const Spec& /*spec*/) const {}

  // Either open() and the writer, or write(). An open() whose writer goes unused does no harm.
  virtual Opened open(const Spec& /*spec*/) { return {}; }
  virtual Written write(const Array& array, const Workspace& host) = 0;

  // Takes host arrays that are the result's rows, in order. Empty if the format needs them all at once.
  using BandWriter = std::function<void(const Array& band, const Workspace& host)>;
  virtual BandWriter open_bands(const Spec& /*spec*/) { return {}; }

  // Encodes an array on its card. Empty, with nothing written, where that cannot be done.
  virtual std::optional<Written> write_on_card(const Array& /*array*/, const Workspace& /*workspace*/) { return {}; }

  virtual void commit() = 0;
};

}  // namespace gpukit
