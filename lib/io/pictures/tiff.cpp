// TIFF, through libtiff: a page, or a stack of them.
#include <algorithm>

#include "lib/io/pictures/tiff_page.hpp"

namespace gpukit::io {
namespace {

struct Directory {
  toff_t offset;
  bool auxiliary;  // a thumbnail, a level of a pyramid, or a mask
};

std::vector<Directory> list_directories(TiffHandle& tiff) {
  std::vector<Directory> directories;
  while (true) {
    const auto kind = tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE, 0);
    directories.push_back(
        {LIBTIFF(TIFFCurrentDirOffset)(tiff.get()), (kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0});
    if (LIBTIFF(TIFFLastDirectory)(tiff.get()) != 0) return directories;
    tiff.forget_complaints();
    tiff.require(LIBTIFF(TIFFReadDirectory)(tiff.get()) != 0);
  }
}

// ImageJ and tifffile may store a stack behind one directory, and say in words how many pictures it has.
Index promised_pictures(const TiffHandle& tiff) {
  const std::string_view description = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE ||
      tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1) % 8 != 0)
    return 0;
  if (description.starts_with(R"({"shape": [)") && description.find(R"("truncated": true)") != std::string_view::npos) {
    double samples = 1;
    for (const std::string_view extent : split(split(description, "[]")[1], ","))
      samples *= to_real(extent).value_or(0);
    return convert<Index>(samples / tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 1) /
                          tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 1) /
                          tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1));
  }
  for (const std::string_view line : split(description, "\n")) {
    if (description.starts_with("ImageJ=") && line.starts_with("images=")) return to_index(line.substr(7)).value_or(0);
  }
  return 0;
}

// From "3", "0,2" or "4-7".
std::vector<Index> parse_pages(const std::string& text, Index count, const InputFile& file) {
  std::vector<Index> pages;
  for (const std::string_view item : split(text, ",")) {
    const auto ends = split(item, "-");
    const Index first = to_index(ends[0]).value_or(-1);
    const Index last = to_index(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= count) {
      refuse("{0} has {1} page(s), so :{2} picks none. Pages count from 0, as in {0}:0, {0}:0-{3} or {0}:all.",
             file.name(), count, text, count - 1);
    }
    for (Index page = first; page <= last; ++page) pages.push_back(page);
  }
  return pages;
}

class TiffSource final : public FileSource {
 public:
  TiffSource(InputFile file, const Reading& reading) : FileSource(std::move(file)) {
    TiffHandle tiff(file_);
    const Index promised = promised_pictures(tiff);
    const std::vector<Directory> directories = list_directories(tiff);
    const bool bare = directories.size() == 1 && promised > 1;
    if (bare && promised > file_.size() / TiffPage(tiff, file_).spec().bytes() * 3) file_.reject("is truncated.");
    const Index count = bare ? promised : std::ssize(directories);
    std::vector<Index> main;
    for (Index page = 0; page < count; ++page) {
      if (bare || !directories[page].auxiliary) main.push_back(page);
    }
    if (main.empty()) {
      reading.note(file_, "its first page is marked as a preview. If it is a camera's raw file, develop that first.");
      main = {0};
    }
    if (reading.part.empty() && main.size() > 1)
      reading.note(file_, fmt::format("read the first of {0} pages. {1}:all is the stack, and {1}:1 the second.",
                                      main.size(), file_.name()));
    const std::string& part = reading.part;
    for (const Index page : part.empty()    ? std::vector{main[0]}
                            : part == "all" ? main
                                            : parse_pages(part, count, file_)) {
      if (!bare) tiff.require(LIBTIFF(TIFFSetSubDirectory)(tiff.get(), directories[page].offset) != 0);
      add(bare ? (pages_.empty() ? TiffPage(tiff, file_).following(page) : pages_[0].following(page - first_))
               : TiffPage(tiff, file_),
          page);
    }

    if (pages_[0].is_lab()) reading.note(file_, "its samples are L, a and b, as they are stored.");
    Spec spec = pages_[0].spec();
    spec.metadata.origin.pages = std::ssize(main);
    spec.metadata.stack = !part.empty() && !to_index(part);
    if (spec.metadata.stack) {
      spec.shape.insert(spec.shape.begin(), std::ssize(pages_));
      spec.metadata.picture = false;
    }
    file_.admit(static_cast<double>(spec.bytes()));
    set_spec(spec, "TIFF");
  }

  Array load(const Workspace& host) override {
    Array array = pages_.size() == 1 ? pages_[0].decode(file_, host) : host.allocate(spec());
    host.workers.for_ranges(pages_.size() == 1 ? 0 : std::ssize(pages_), 1, [&](Index page, Index /*end*/) {
      const Array picture = pages_[page].decode(file_, host);
      std::copy_n(picture.data(), picture.spec.bytes(), array.data() + page * picture.spec.bytes());
    });
    array.spec = spec();
    return array;
  }

 private:
  void add(TiffPage page, Index number) {
    if (pages_.empty()) first_ = number;
    pages_.push_back(std::move(page));
    const Spec& first = pages_[0].spec();
    if (const Spec& last = pages_.back().spec(); last.shape != first.shape || last.dtype != first.dtype) {
      refuse("{0} makes no stack: page {1} is {2} {3}, but page {4} is {5} {6}. Pick pages, as in {0}:{1}.",
             file_.name(), first_, describe(first.shape), name_of(first.dtype), number, describe(last.shape),
             name_of(last.dtype));
    }
  }

  std::vector<TiffPage> pages_;
  Index first_ = 0;  // the number of the first of them
};

void describe_page(const TiffHandle& tiff, const Spec& spec, Index height, Index width, Index channels,
                   Index strip_rows) {
  const char kind = kind_of(spec.dtype);
  const Metadata& metadata = spec.metadata;
  const bool colour = channels == 3 || channels == 4;
  tiff.set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(height));
  tiff.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(width));
  tiff.set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(strip_rows));
  tiff.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(channels));
  tiff.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(spec.dtype)));
  tiff.set(TIFFTAG_SAMPLEFORMAT, kind == 'c'   ? SAMPLEFORMAT_COMPLEXIEEEFP
                                 : kind == 'f' ? SAMPLEFORMAT_IEEEFP
                                 : kind == 'i' ? SAMPLEFORMAT_INT
                                               : SAMPLEFORMAT_UINT);
  tiff.set(TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  tiff.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  // A bare array's second or fourth channel becomes alpha, as in every other format. A picture's stays what it was.
  const bool alpha = metadata.alpha || (!metadata.picture && !metadata.stack && channels <= 4);
  const std::vector<std::uint16_t> extras(static_cast<size_t>(channels - (colour ? 3 : 1)),
                                          alpha ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
  if (!extras.empty()) tiff.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  if (!metadata.profile.empty())
    tiff.set(TIFFTAG_ICCPROFILE, static_cast<std::uint32_t>(metadata.profile.size()), metadata.profile.data());
  if (!metadata.resolution.known()) return;
  tiff.set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  tiff.set(TIFFTAG_XRESOLUTION, metadata.resolution.x);
  tiff.set(TIFFTAG_YRESOLUTION, metadata.resolution.y);
}

}  // namespace

std::unique_ptr<Source> open_tiff(InputFile file, const Reading& reading) {
  return std::make_unique<TiffSource>(std::move(file), reading);
}

void write_tiff(const Writing& writing) {
  const Spec& spec = writing.array.spec;
  Shape shape = spec.shape;
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  const Index pitch = shape[2] * shape[3] * size_of(spec.dtype);
  const Index strip_rows = std::clamp<Index>(4 * kGrain / pitch, 1, shape[1]);
  const Index tags = shape[0] * (1024 + std::ssize(spec.metadata.profile) + 8 * divide_up(shape[1], strip_rows));
  TiffHandle tiff(writing.file, spec.bytes() + tags > UINT32_MAX);
  for (Index page = 0; page < shape[0]; ++page) {
    describe_page(tiff, spec, shape[1], shape[2], shape[3], strip_rows);
    for (Index top = 0; top < shape[1]; top += strip_rows) {
      auto* const rows = const_cast<std::byte*>(writing.array.data()) + (page * shape[1] + top) * pitch;
      tiff.require(LIBTIFF(TIFFWriteRawStrip)(tiff.get(), static_cast<std::uint32_t>(top / strip_rows), rows,
                                              std::min(strip_rows, shape[1] - top) * pitch) > 0);
    }
    tiff.require(LIBTIFF(TIFFWriteDirectory)(tiff.get()) != 0);
  }
  tiff.finish();
}

}  // namespace gpukit::io
