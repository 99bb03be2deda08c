// Writing an array part by part, so that it need never be whole in memory.
#pragma once

#include "lib/io/files/output_file.hpp"
#include "lib/io/files/spool.hpp"
#include "lib/io/packing.hpp"
#include "lib/io/settings.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;

  // Each call starts the values anew.
  virtual Sink::Opened open() = 0;

  // Called once, when all values have been given.
  virtual void finish() {}

  // After that: a file that belongs beside the output, if the format has one.
  virtual std::unique_ptr<OutputFile> take_second_file() { return nullptr; }
};

// What an ArrayWriter is made from. All that it refers to outlives the writer.
struct Beginning {
  Spec spec;
  OutputFile& file;
  const OutputSettings& settings;
  Workspace host;
  std::string name;  // of the array, in a container

  void note(std::string_view what) const { host.log->note(fmt::format("{}: {}", file.name(), what)); }
};

// Returns null if this array has to be written whole.
using Beginner = std::unique_ptr<ArrayWriter>(const Beginning& beginning);

// A header, and then the values as they lie in memory. It writes straight into a pipe.
std::unique_ptr<ArrayWriter> streaming_writer(const Beginning& beginning, std::string header);

// Packs the values, and puts them in one run from `start` on.
ByteWriter packing_writer(const Spool& file, Index start, const Packing& packing, const Workers& workers);

// A header, and then the packed values.
std::unique_ptr<ArrayWriter> plain_writer(const Beginning& beginning, std::string header, const Packing& packing);

// Gives a whole host array to the writer that is set.
void write_through(const Sink::Opened& opened, const Array& array, const Workspace& host);

}  // namespace gpukit::io
