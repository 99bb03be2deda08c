// Reads HDF5 and netCDF-4. The library decodes one chunk at a time, so it is asked only for the chunks' stored bytes,
// and gpukit's threads decode those.
#include <algorithm>

#include "lib/io/arrays/binary.hpp"
#include "lib/io/chunks/chunk_writer.hpp"
#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/containers/attributes.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/hdf5/api.hpp"
#include "lib/io/hdf5/server.hpp"

namespace gpukit::io {
namespace {

// Empty if the library has to decode the chunks. Refuses a filter that it lacks too.
std::optional<std::vector<ChunkFilter>> own_filters(const Attributes& dataset, Index element_size,
                                                    const InputFile& file) {
  using enum ChunkFilter::Kind;
  static const std::map<int, ChunkFilter::Kind> kKnown{{H5Z_FILTER_DEFLATE, kZlib},
                                                       {H5Z_FILTER_SHUFFLE, kShuffle},
                                                       {H5Z_FILTER_FLETCHER32, kFletcher32},
                                                       {kHdf5Lzf, kLzf},
                                                       {kHdf5Blosc, kBlosc},
                                                       {kHdf5Zstd, kZstd}};
  std::vector<ChunkFilter> filters;
  const Attributes* lacking = nullptr;  // each is an id, a name, and whether the library has it
  for (const Attributes& filter : dataset["filters"]) {
    const auto known = kKnown.find(filter[0].get<int>());
    if (known != kKnown.end()) filters.push_back({known->second, element_size});
    if (filter[2] == false && (lacking == nullptr || known == kKnown.end())) lacking = &filter;
  }
  if (dataset.contains("chunk") && dataset["as_stored"] == true && filters.size() == dataset["filters"].size())
    return filters;
  if (lacking != nullptr) {
    file.reject(fmt::format(
        "needs the HDF5 filter {} ({}), which is not installed. Set HDF5_PLUGIN_PATH to a folder that has it.",
        (*lacking)[0].get<int>(), excerpt((*lacking)[1].get<std::string>())));
  }
  return std::nullopt;
}

struct Hdf5Chunks {
  std::shared_ptr<Child> server;
  std::string file_name;
  ChunkGrid grid;
  DType dtype;
  bool big_endian;
  std::optional<std::vector<ChunkFilter>> filters;

  Array operator()(const Shape& position, const Workspace& host) const {
    const Box box = grid.clipped_box(position);
    const auto numbers = [](const Shape& shape) { return as_text(std::as_bytes(std::span(shape))); };
    Index skipped = 0;
    Buffer stored;
    size_t size = 0;
    const auto take = [&](std::string_view answer) {
      skipped = read_number<Index>(answer.data());
      size = answer.size() - sizeof(Index);
      stored =
          host.allocate_bytes(static_cast<Index>(std::bit_ceil(size)));  // few sizes, so that the pool can reuse them
      answer.copy(reinterpret_cast<char*>(stored.get()), size, sizeof(Index));
    };
    server->ask({filters ? kReadStored : kReadDecoded, numbers(box.begin), numbers(box.extent)}, host.workers, take);
    Array values{{dtype, box.extent}};
    if (skipped == kDecodedValues || !filters) {
      values.buffer = std::move(stored);
    } else {
      std::vector<ChunkFilter> applied;
      for (size_t i = 0; i < filters->size(); ++i) {
        if ((skipped >> i & 1) == 0) applied.push_back((*filters)[i]);
      }
      values = host.allocate({dtype, grid.chunk});
      const Index bytes = values.spec.bytes();
      if (unfilter(applied, as_text({stored.get(), size}), {values.data(), static_cast<size_t>(bytes)}) != bytes)
        reject_chunk(file_name, grid, position);
    }
    if (big_endian) swap_values({values.data(), static_cast<size_t>(values.spec.bytes())}, dtype);
    return values;
  }
};

// The description of the dataset that the part names, or of the only one in the group that it names.
Attributes choose_dataset(Child& server, const InputFile& file, const Reading& given) {
  Reading reading = given.with_rooted_part();
  const auto ask = [&](std::string_view request, const std::string& path) {
    return Attributes::from_msgpack(server.ask({request, path}, reading.host.workers));
  };
  Attributes named = reading.part.empty() ? Attributes() : ask(kOpenObject, reading.part);
  if (named.is_object()) return named;
  std::vector<Member> members;
  for (const Attributes& member : ask(kListGroup, named == "group" ? std::exchange(reading.part, "") : "/"))
    members.push_back({member[0], member[1], member[2]});
  Attributes chosen = ask(kOpenObject, members[choose_member(members, "HDF5", file, reading)].name);
  if (!chosen.is_object()) file.reject("is a damaged HDF5 file.");
  return chosen;
}

}  // namespace

// The signature may follow a block of the user's, whose size is a power of two.
bool looks_like_hdf5(const InputFile& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  for (Index at = 0; at + std::ssize(kSignature) <= std::min(file.size(), Index{1} << 20);
       at = std::max<Index>(2 * at, 512)) {
    if (file.text(at, std::ssize(kSignature)) == kSignature) return true;
  }
  return false;
}

std::unique_ptr<Source> open_hdf5(InputFile file, const Reading& reading) {
  const std::shared_ptr<Child> server = serve_hdf5(file);
  const Attributes dataset = choose_dataset(*server, file, reading);
  reading.leave_out("the rest of the file");
  Spec stored{parse_dtype(dataset["dtype"].get<std::string>()), dataset["shape"]};
  file.admit_parts(claimed_bytes(stored));
  attach_header(stored, read_attributes(dataset["attributes"], dataset["axis_names"], stored));
  const Calibration calibration = calibration_in(dataset["attributes"], stored, reading);
  const bool big_endian = dataset["big_endian"];
  if (dataset.contains("offset"))
    return open_embedded(std::move(file), {stored, dataset["offset"], false, big_endian, calibration}, "HDF5", reading);
  const Shape chunk = dataset.contains("chunk") ? dataset["chunk"].get<Shape>() : choose_chunk(stored, {});
  const Hdf5Chunks chunks{server,       file.name(), {stored.shape, chunk},
                          stored.dtype, big_endian,  own_filters(dataset, size_of(stored.dtype), file)};
  return open_chunked({stored, chunk, calibration, chunks}, "HDF5", file, reading);
}

}  // namespace gpukit::io
