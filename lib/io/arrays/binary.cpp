#include "lib/io/arrays/binary.hpp"

#include <algorithm>
#include <numeric>

#include "lib/arrays/permute.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

class BinarySource final : public FileSource {
 public:
  BinarySource(InputFile file, BinaryLayout layout, std::string_view format, const Reading& reading)
      : FileSource(std::move(file)), layout_(std::move(layout)) {
    set_spec(calibrated_spec(layout_.spec, layout_.calibration, file_, reading), format);
  }

  ByteReader reader() override {
    if (layout_.fortran_order) return {};
    return [this](Index offset, std::span<std::byte> bytes) { read(offset, bytes); };
  }

  Array load(const Workspace& host) override {
    constexpr Index kAlignment = 16;
    Array array{spec()};
    if (!layout_.big_endian && layout_.calibration.empty() && layout_.offset % kAlignment == 0)
      array.buffer = file_.view(layout_.offset);
    if (!array.buffer) {
      array = host.allocate(spec());
      host.workers.for_ranges(spec().bytes(), Slot::kBytes,
                              [&](Index begin, Index end) { read(begin, {array.data() + begin, array.data() + end}); });
    }
    if (!layout_.fortran_order) return array;
    std::ranges::reverse(array.spec.shape);
    return with_axes_reversed(array, host);
  }

 private:
  void read(Index offset, std::span<std::byte> bytes) const {
    if (layout_.calibration.empty()) return read_stored(offset, bytes);
    const DType stored = layout_.spec.dtype;
    const Index size = size_of(spec().dtype);
    std::vector<std::byte> values(bytes.size() / size * size_of(stored));
    read_stored(offset / size * size_of(stored), values);
    calibrate(layout_.calibration, stored, values.data(), bytes.data(), std::ssize(bytes) / size);
  }

  void read_stored(Index offset, std::span<std::byte> bytes) const {
    file_.read(layout_.offset + offset, bytes);
    if (layout_.big_endian) swap_values(bytes, layout_.spec.dtype);
  }

  BinaryLayout layout_;
};

void require_bytes(const InputFile& file, Index offset, Index needed) {
  const Index present = offset < 0 ? 0 : std::max<Index>(file.size() - offset, 0);
  if (present < needed || offset < 0 || offset > file.size())
    file.reject(fmt::format("is truncated: its array takes {} bytes, but only {} are there.", needed, present));
}

// --raw may leave one extent for the file's size to give.
BinaryLayout with_all_extents(BinaryLayout layout, const InputFile& file) {
  const auto open = std::ranges::find(layout.spec.shape, -1);
  if (open == layout.spec.shape.end()) return layout;
  *open = 1;
  const Index step = layout.spec.bytes();
  const Index present = std::max<Index>(file.size() - layout.offset, 0);
  if (step == 0 || present % step != 0)
    file.reject(
        fmt::format("has {} bytes of values, which is not a multiple of the {} that --raw describes.", present, step));
  *open = present / step;
  return layout;
}

}  // namespace

void require_body(const InputFile& file, Index offset, Index needed, const Reading& reading) {
  require_bytes(file, offset, needed);
  const Index present = file.size() - offset;
  if (present == needed) return;
  reading.note(file, fmt::format("ignoring {} bytes after the array.", present - needed));
  reading.leave_out("the bytes after its array");
}

std::unique_ptr<Source> open_binary(InputFile file, const BinaryLayout& layout, std::string_view format,
                                    const Reading& reading) {
  require_body(file, layout.offset, layout.spec.bytes(), reading);
  return open_embedded(std::move(file), layout, format, reading);
}

std::unique_ptr<Source> open_embedded(InputFile file, const BinaryLayout& layout, std::string_view format,
                                      const Reading& reading) {
  require_bytes(file, layout.offset, layout.spec.bytes());
  return std::make_unique<BinarySource>(std::move(file), layout, format, reading);
}

Array with_axes_reversed(const Array& array, const Workspace& host) {
  std::vector<size_t> reversed(array.spec.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return permuted(array, reversed, host);
}

std::unique_ptr<Source> open_raw(InputFile file, const Reading& reading) {
  if (reading.settings.raw.value().offset > 0) reading.leave_out("its header");
  const BinaryLayout layout = with_all_extents(reading.settings.raw.value(), file);
  return open_binary(std::move(file), layout, "raw", reading);
}

void write_raw(const Writing& writing) { writing.file.append(bytes_of(writing.array)); }

std::unique_ptr<ArrayWriter> begin_raw(const Beginning& beginning) { return streaming_writer(beginning, ""); }

}  // namespace gpukit::io
