#include "lib/io/array_writer.hpp"

namespace gpukit::io {
namespace {

class StreamingWriter final : public ArrayWriter {
 public:
  StreamingWriter(const Beginning& beginning, std::string header)
      : file_(beginning.file),
        workers_(beginning.host.workers),
        bytes_(beginning.spec.bytes()),
        header_(std::move(header)) {}

  Sink::Opened open() override {
    if (!file_.seekable()) {
      return {[this](Index offset, std::span<const std::byte> bytes) {
                if (offset == 0) file_.append(header_);
                file_.append(as_text(bytes), workers_);
              },
              true};
    }
    file_.reserve(std::ssize(header_) + bytes_);
    file_.write_at(0, header_);
    return {[this](Index offset, std::span<const std::byte> bytes) {
      file_.write_at(std::ssize(header_) + offset, as_text(bytes));
    }};
  }

 private:
  OutputFile& file_;
  Workers workers_;
  Index bytes_;
  std::string header_;
};

class PlainWriter final : public ArrayWriter {
 public:
  PlainWriter(const Beginning& beginning, std::string header, const Packing& packing)
      : spool_(beginning.file, beginning.settings.scratch_folder),
        workers_(beginning.host.workers),
        header_(std::move(header)),
        packing_(packing),
        end_(std::ssize(header_) + beginning.spec.with(packing.to).bytes()) {}

  Sink::Opened open() override {
    spool_.reserve(end_);
    return {packing_writer(spool_, std::ssize(header_), packing_, workers_)};
  }

  void finish() override {
    spool_.write_at(0, header_);
    spool_.finish(end_, workers_);
  }

 private:
  Spool spool_;
  Workers workers_;
  std::string header_;
  Packing packing_;
  Index end_;
};

}  // namespace

std::unique_ptr<ArrayWriter> streaming_writer(const Beginning& beginning, std::string header) {
  if (beginning.spec.stored() == 0) return nullptr;
  return std::make_unique<StreamingWriter>(beginning, std::move(header));
}

std::unique_ptr<ArrayWriter> plain_writer(const Beginning& beginning, std::string header, const Packing& packing) {
  return std::make_unique<PlainWriter>(beginning, std::move(header), packing);
}

ByteWriter packing_writer(const Spool& file, Index start, const Packing& packing, const Workers& workers) {
  return [&file, start, packing, workers](Index offset, std::span<const std::byte> bytes) {
    if (!packing.changes_bytes()) return file.write_at(start + offset, as_text(bytes));
    const Index from = size_of(packing.from);
    const Index to = size_of(packing.to);
    workers.for_ranges(std::ssize(bytes) / from, Slot::kBytes / to, [&](Index begin, Index end) {
      std::vector<std::byte> stored(static_cast<size_t>((end - begin) * to));
      packing.pack(bytes.data() + begin * from, stored.data(), end - begin, workers);
      file.write_at(start + (offset / from + begin) * to, as_text(stored));
    });
  };
}

void write_through(const Sink::Opened& opened, const Array& array, const Workspace& host) {
  constexpr Index kRun = Index{64} << 20;
  if (opened.boxes) return opened.boxes({array.buffer.get(), Box::whole(array.shape())}, host);
  host.workers.with_threads(1).for_ranges(array.spec.bytes(), kRun, [&](Index begin, Index end) {
    opened.writer(begin, {array.data() + begin, array.data() + end});
  });
}

}  // namespace gpukit::io
