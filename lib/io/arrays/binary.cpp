#include "lib/io/arrays/binary.hpp"

#include <algorithm>
#include <numeric>

#include "lib/arrays/permute.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

class BinarySource final : public FileSource {
 public:
  BinarySource(InputFile file, BinaryLayout layout, std::string_view format)
      : FileSource(std::move(file)), layout_(std::move(layout)) {
    set_spec(layout_.spec, format);
  }

  ByteReader reader() override {
    if (layout_.fortran_order) return {};
    return [this](Index offset, std::span<std::byte> bytes) { read(offset, bytes); };
  }

  Array load(const Workspace& host) override {
    constexpr Index kAlignment = 16;
    Array array{spec()};
    if (!layout_.big_endian && layout_.offset % kAlignment == 0) array.buffer = file_.view(layout_.offset);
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
    file_.read(layout_.offset + offset, bytes);
    if (layout_.big_endian) swap_bytes(bytes, size_of(spec().dtype) / (is_complex(spec().dtype) ? 2 : 1));
  }

  BinaryLayout layout_;
};

}  // namespace

void require_body(const InputFile& file, Index offset, Index needed, const Reading& reading) {
  const Index present = file.size() - offset;
  if (present < needed) {
    file.reject(fmt::format("is truncated: its array takes {} bytes, but only {} are there.", needed,
                            std::max<Index>(present, 0)));
  }
  if (present == needed) return;
  reading.note(file, fmt::format("ignoring {} bytes after the array.", present - needed));
  reading.leave_out("the bytes after its array");
}

std::unique_ptr<Source> open_binary(InputFile file, const BinaryLayout& layout, std::string_view format,
                                    const Reading& reading) {
  require_body(file, layout.offset, layout.spec.bytes(), reading);
  return std::make_unique<BinarySource>(std::move(file), layout, format);
}

Array with_axes_reversed(const Array& array, const Workspace& host) {
  std::vector<size_t> reversed(array.spec.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return permuted(array, reversed, host);
}

std::unique_ptr<Source> open_raw(InputFile file, const Reading& reading) {
  if (reading.settings.raw.value().offset > 0) reading.leave_out("its header");
  return open_binary(std::move(file), reading.settings.raw.value(), "raw", reading);
}

void write_raw(const Writing& writing) { writing.file.append(bytes_of(writing.array)); }

}  // namespace gpukit::io
