// Writes TIFF: first the pixels of all pages, and then their directories. ImageJ reads a stack's pixels in one piece,
// and this way they can come in any order. libtiff is not used, since it takes them one strip at a time on one thread.
#include <tiff.h>

#include <algorithm>

#include "lib/arrays/conversion.hpp"
#include "lib/io/chunks/chunk_writer.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/pictures/fitting.hpp"
#include "lib/io/tiff/description.hpp"
#include "lib/io/tiff/ome.hpp"

namespace gpukit::io {
namespace {

constexpr Index kFirstPixel = 16;  // after a header of either kind

// The pieces of the pages, which are strips or tiles, and the directories that list them.
class TiffFile {
 public:
  TiffFile(const Beginning& beginning, const PageLayout& layout, const Packing& packing, bool ome)
      : spool(beginning.file, beginning.settings.scratch_folder),
        layout_(layout),
        description_(beginning, layout, packing, ome),
        workers_(beginning.host.workers) {
    const OutputSettings& settings = beginning.settings;
    const Index pitch = layout.width() * layout.channels() * size_of(packing.to);
    tiled_ = !settings.chunks.empty();
    grid = {layout.spec.shape, layout.spec.shape};
    std::fill_n(grid.chunk.begin(), layout.leading, 1);
    grid.chunk[layout.leading] = std::clamp<Index>(4 * kGrain / pitch, 1, layout.height());
    if (tiled_) choose_tiles(settings.chunks);
    TiffTags& tags = description_.tags;
    tags.set_long(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, grid.chunk[layout.leading]);
    if (tiled_) tags.set_long(TIFFTAG_TILEWIDTH, grid.chunk[layout.leading + 1]);
    tags.set_shorts(TIFFTAG_COMPRESSION, {settings.compression == Compression::kDeflate ? COMPRESSION_ADOBE_DEFLATE
                                          : settings.compression == Compression::kZstd  ? COMPRESSION_ZSTD
                                                                                        : COMPRESSION_NONE});
    offsets_.resize(static_cast<size_t>(element_count(grid.counts())));
    lengths_.resize(offsets_.size());
  }

  // In the file, of a page that has this number in the array.
  [[nodiscard]] Index page_number(Index page) const {
    const Shape position = position_in(Box::whole(layout_.page_extents()), page);
    Index number = 0;
    for (const size_t axis : description_.order) number = number * layout_.spec.shape[axis] + position[axis];
    return number;
  }

  // `number` is that of its chunk in the grid.
  void add_piece(Index number, Index offset, Index length) {
    const Index place = page_number(number / pieces_a_page()) * pieces_a_page() + number % pieces_a_page();
    offsets_[place] = offset;
    lengths_[place] = length;
  }

  // `end` is that of the pixels.
  void finish(Index end) {
    const std::string padding(static_cast<size_t>(end % 2), '\0');
    const Index first = end + end % 2;
    std::string all = directories(first, false);
    const bool big = first + std::ssize(all) > UINT32_MAX;
    if (big) all = directories(first, true);
    std::string header = big ? std::string("II+\0\x08\0\0\0", 8) : std::string("II*\0", 4);
    put<Index>(header, first);
    header.resize(kFirstPixel);
    spool.write_at(0, header);
    spool.write_at(end, padding + all);
    spool.finish(first + std::ssize(all), workers_);
  }

  Spool spool;
  ChunkGrid grid;

 private:
  [[nodiscard]] Index pieces_a_page() const { return std::ssize(offsets_) / layout_.pages(); }

  // The extents of the rows and columns count.
  void choose_tiles(const Shape& given) {
    constexpr Index kMultiple = 16;
    constexpr Index kLongestSide = 16384;
    const size_t rows = given.size() == layout_.leading + 3 ? layout_.leading : given.size() - 2;
    for (size_t axis = 0; axis < 2; ++axis) {
      if (given.size() < 2 || given[rows + axis] % kMultiple != 0 || given[rows + axis] > kLongestSide)
        refuse(
            "a TIFF's tiles have a height and a width that are multiples of 16, up to 16,384. Give --chunks such as "
            "256x256.");
      grid.chunk[layout_.leading + axis] = given[rows + axis];
    }
  }

  [[nodiscard]] std::string directories(Index offset, bool big) const {
    std::string all;
    for (Index page = 0; page < layout_.pages(); ++page) {
      TiffTags tags = description_.tags;
      const auto of_page = [&](const std::vector<Index>& list) {
        return std::vector(list.begin() + page * pieces_a_page(), list.begin() + (page + 1) * pieces_a_page());
      };
      tags.set_offsets(tiled_ ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, of_page(offsets_), big);
      tags.set_offsets(tiled_ ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, of_page(lengths_), big);
      if (page == 0 && !description_.text.empty()) tags.set_text(TIFFTAG_IMAGEDESCRIPTION, description_.text);
      all += tags.directory(offset + std::ssize(all), big, page + 1 == layout_.pages());
    }
    return all;
  }

  PageLayout layout_;
  TiffDescription description_;
  Workers workers_;
  bool tiled_;
  std::vector<Index> offsets_;  // in the order of the file's pages
  std::vector<Index> lengths_;
};

class PlainTiffWriter final : public ArrayWriter {
 public:
  PlainTiffWriter(const Beginning& beginning, const PageLayout& layout, const Packing& packing, bool ome)
      : file_(beginning, layout, packing, ome),
        packing_(packing),
        workers_(beginning.host.workers),
        page_bytes_(layout.spec.bytes() / layout.pages()),
        end_(kFirstPixel + layout.spec.with(packing.to).bytes()) {
    const Index pitch = (end_ - kFirstPixel) / layout.pages() / layout.height();
    const Box strips = Box::whole(file_.grid.counts());
    for (Index number = 0; number < element_count(strips.extent); ++number) {
      const Box strip = file_.grid.clipped_box(position_in(strips, number));
      const Index page = file_.page_number(number / strips.extent[layout.leading]);
      file_.add_piece(number, kFirstPixel + (page * layout.height() + strip.begin[layout.leading]) * pitch,
                      strip.extent[layout.leading] * pitch);
    }
  }

  Sink::Opened open() override {
    file_.spool.reserve(end_);
    return {[this, write = packing_writer(file_.spool, kFirstPixel, packing_, workers_)](
                Index offset, std::span<const std::byte> bytes) {
      while (!bytes.empty()) {
        const Index count = std::min(std::ssize(bytes), page_bytes_ - offset % page_bytes_);
        write(file_.page_number(offset / page_bytes_) * page_bytes_ + offset % page_bytes_,
              bytes.first(static_cast<size_t>(count)));
        bytes = bytes.subspan(static_cast<size_t>(count));
        offset += count;
      }
    }};
  }

  void finish() override { file_.finish(end_); }

 private:
  TiffFile file_;
  Packing packing_;
  Workers workers_;
  Index page_bytes_;  // before they are packed
  Index end_;
};

// Tiles are stored at their full size, and the last strip is not.
class PieceTiffWriter final : public ChunkWriter {
 public:
  PieceTiffWriter(const Beginning& beginning, const PageLayout& layout, const Packing& packing, bool ome)
      : ChunkWriter({}, packing, beginning.settings.chunks.empty() ? Edges::kClipped : Edges::kPadded),
        file_(beginning, layout, packing, ome),
        compression_(beginning.settings.compression.value_or(Compression::kNone)) {
    grid_ = file_.grid;
  }

  void finish() override { file_.finish(end_); }

 private:
  std::string encode(const Shape& /*position*/, std::span<std::byte> values) override {
    if (compression_ == Compression::kNone) return std::string(as_text(values));
    return filtered({compression_ == Compression::kZstd ? ChunkFilter::Kind::kZstd : ChunkFilter::Kind::kZlib},
                    as_text(values));
  }

  void store(const Shape& position, std::string_view encoded) override {
    file_.add_piece(grid_.number_of(position), end_, std::ssize(encoded));
    file_.spool.write_at(end_, encoded);
    end_ += std::ssize(encoded);
  }

  void restart() override { end_ = kFirstPixel; }

  TiffFile file_;
  Compression compression_;
  Index end_ = kFirstPixel;
};

std::unique_ptr<ArrayWriter> page_writer(const Beginning& beginning, const PageLayout& layout, bool ome) {
  if (ome) require_ome_axes(layout, beginning.file.name());
  Packing packing = Packing::with_gaps_restored(layout.spec);
  if (packing.to == DType::kBool) packing = {.from = DType::kBool, .to = DType::kUint8, .true_is_white = true};
  const OutputSettings& settings = beginning.settings;
  if (settings.compression.value_or(Compression::kNone) == Compression::kNone && settings.chunks.empty())
    return std::make_unique<PlainTiffWriter>(beginning, layout, packing, ome);
  return std::make_unique<PieceTiffWriter>(beginning, layout, packing, ome);
}

// Whether a real value equals the no-data value is known only once all have been seen. So a large array keeps its NaN,
// and declares that instead.
std::unique_ptr<ArrayWriter> begin_pages(const Beginning& beginning, bool ome) {
  constexpr Index kLargestHeld = Index{256} << 20;
  const auto pages = as_pages(beginning.spec, beginning.settings.tone);
  if (!pages) return nullptr;
  PageLayout layout{pages->first, pages->second};
  if (Metadata& meaning = layout.spec.metadata; meaning.no_data && !meaning.origin.integer_type) {
    if (layout.spec.bytes() <= kLargestHeld) return nullptr;
    meaning.no_data = NAN;
  }
  return page_writer(beginning, layout, ome);
}

// Puts the input's no-data value back in place of NaN, and returns it. If a real value equals it now, NaN has to stay.
double mark_no_data(Array& values, double marker, const Workspace& host) {
  Array marked = cast_array(values, values.dtype(), host);
  const bool usable = visit_real(values.dtype(), [&]<class T>(T) {
    const std::span all(marked.data<T>(), static_cast<size_t>(marked.spec.stored()));
    const auto own = static_cast<T>(std::clamp<double>(marker, -kHighest<T>, kHighest<T>));
    if (!std::isfinite(marker) || std::ranges::count(all, own) > 0) return false;
    std::ranges::replace_if(all, [](T value) { return std::isnan(value); }, own);
    marker = own;
    return true;
  });
  if (usable) values.buffer = std::move(marked.buffer);
  return usable ? marker : NAN;
}

void write_pages(const Writing& writing, bool ome) {
  Array array = borrowed(writing.array.spec, nullptr, writing.array.data());
  std::optional<double>& no_data = array.spec.metadata.no_data;
  if (no_data && !array.spec.metadata.origin.integer_type &&
      (array.dtype() == DType::kFloat32 || array.dtype() == DType::kFloat64))
    no_data = mark_no_data(array, *no_data, writing.host);
  const auto writer =
      page_writer({array.spec, writing.file, writing.settings, writing.host}, {array.spec, array.spec.rank() - 3}, ome);
  write_through(writer->open(), array, writing.host);
  writer->finish();
}

}  // namespace

std::unique_ptr<ArrayWriter> begin_tiff(const Beginning& beginning) { return begin_pages(beginning, false); }
std::unique_ptr<ArrayWriter> begin_ome_tiff(const Beginning& beginning) { return begin_pages(beginning, true); }
void write_tiff(const Writing& writing) { write_pages(writing, false); }
void write_ome_tiff(const Writing& writing) { write_pages(writing, true); }

}  // namespace gpukit::io
