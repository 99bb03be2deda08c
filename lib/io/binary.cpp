// Values as they lie in memory: the body of a .npy file, or all of a raw one.
#include <algorithm>
#include <numeric>

#include "lib/core/error.hpp"
#include "lib/core/permute.hpp"
#include "lib/io/formats.hpp"

namespace gpukit::io {
namespace {

class BinarySource final : public FileSource {
 public:
  BinarySource(InputFile file, BinaryLayout layout) : FileSource(std::move(file)), layout_(std::move(layout)) {
    set_spec(layout_.spec);
  }

  ByteReader reader() override {
    if (layout_.fortran_order) return {};
    return [this](Index offset, std::span<std::byte> bytes) { read(offset, bytes); };
  }

  Array load(const Workspace& host) override {
    Array array = host.allocate(spec());
    host.workers.for_ranges(spec().bytes(), Slot::kBytes,
                            [&](Index begin, Index end) { read(begin, {array.data() + begin, array.data() + end}); });
    if (!layout_.fortran_order) return array;
    std::ranges::reverse(array.spec.shape);
    std::vector<size_t> reversed(spec().rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return permuted(array, reversed, host);
  }

 private:
  void read(Index offset, std::span<std::byte> bytes) const {
    file_.read(layout_.offset + offset, bytes);
    const Index word = size_of(spec().dtype) / (is_complex(spec().dtype) ? 2 : 1);
    for (auto at = bytes.begin(); layout_.big_endian && at < bytes.end(); at += word) std::reverse(at, at + word);
  }

  BinaryLayout layout_;
};

}  // namespace

std::unique_ptr<Source> open_binary(InputFile file, const BinaryLayout& layout, Log& log) {
  const Index present = std::max<Index>(file.size() - layout.offset, 0);
  const Index needed = layout.spec.bytes();
  if (present < needed) {
    file.reject(fmt::format("is truncated: {} of {} takes {} bytes, but only {} are there.",
                            describe(layout.spec.shape), name_of(layout.spec.dtype), needed, present));
  }
  if (present > needed) log.note(fmt::format("{}: ignoring {} bytes after the array.", file.name(), present - needed));
  return std::make_unique<BinarySource>(std::move(file), layout);
}

}  // namespace gpukit::io
