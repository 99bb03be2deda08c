#include "lib/io/tiff/page.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/arrays/profiles.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/tiff/predictor.hpp"

namespace gpukit::io {
namespace {

using Short = std::uint16_t;
using Long = std::uint32_t;

double best_ratio(int compression) {
  switch (compression) {
    case COMPRESSION_NONE: return 1;
    case COMPRESSION_PACKBITS: return 64;
    case COMPRESSION_LZW: return 4096;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return kBestDeflateRatio;
    default: return HUGE_VAL;
  }
}

// Those that gpukit undoes itself. Asked for less than a Deflate stream holds, libtiff skips its checksum and may leave
// the end unwritten.
std::optional<ChunkFilter> own_filter(int compression) {
  if (compression == COMPRESSION_ZSTD) return ChunkFilter{ChunkFilter::Kind::kZstd};
  if (compression != COMPRESSION_DEFLATE && compression != COMPRESSION_ADOBE_DEFLATE) return std::nullopt;
  return ChunkFilter{ChunkFilter::Kind::kZlib};
}

// Samples that do not fill their bytes go into the next wider type.
std::optional<DType> type_of(int format, Index bits) {
  const Index size = bits > 128 ? 0 : static_cast<Index>(std::bit_ceil(static_cast<unsigned>(divide_up(bits, 8))));
  const bool integer = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID || format == SAMPLEFORMAT_INT;
  if (bits == 0 || (bits != 8 * size && (!integer || bits > 32))) return std::nullopt;
  if (integer) return find_dtype(format == SAMPLEFORMAT_INT ? 'i' : 'u', size);
  return find_dtype(format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_COMPLEXIEEEFP ? 'c' : '?', size);
}

// Calls function(from, to) for each pixel of two arrays, which may be the same.
template <class From, class To, class Function>
void for_pixels(const Array& from, Array& to, const Workers& workers, const Function& function) {
  const Index pixels = from.shape()[0] * from.shape()[1];
  const Index from_step = from.spec.stored() / pixels;
  const Index to_step = to.spec.stored() / pixels;
  workers.for_ranges(pixels, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) function(from.data<From>() + i * from_step, to.data<To>() + i * to_step);
  });
}

}  // namespace

TiffPage::TiffPage(const TiffDirectories& directories, Index page, const Declarations& declared, bool as_stored)
    : TiffPage(TiffHandle(directories.file(), directories.opening_at(page)), directories, page, declared, as_stored) {}

TiffPage::TiffPage(const TiffHandle& tiff, const TiffDirectories& directories, Index page, const Declarations& declared,
                   bool as_stored)
    : file_(&directories.file()),
      opening_(directories.opening_at(page)),
      height_(tiff.field<Long>(TIFFTAG_IMAGELENGTH, 0)),
      width_(tiff.field<Long>(TIFFTAG_IMAGEWIDTH, 0)),
      bits_(tiff.field<Short>(TIFFTAG_BITSPERSAMPLE, 1)),
      samples_(tiff.field<Short>(TIFFTAG_SAMPLESPERPIXEL, 1)),
      compression_(tiff.field<Short>(TIFFTAG_COMPRESSION, COMPRESSION_NONE)),
      photometric_(tiff.field<Short>(TIFFTAG_PHOTOMETRIC, samples_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB)),
      planar_(tiff.field<Short>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE),
      tiled_(LIBTIFF(TIFFIsTiled)(tiff.get()) != 0),
      piece_height_(tiled_ ? tiff.field<Long>(TIFFTAG_TILELENGTH, 0)
                           : std::min<Index>(tiff.field<Long>(TIFFTAG_ROWSPERSTRIP, UINT32_MAX), height_)),
      piece_width_(tiled_ ? tiff.field<Long>(TIFFTAG_TILEWIDTH, 0) : width_),
      first_offset_(static_cast<Index>(LIBTIFF(TIFFGetStrileOffset)(tiff.get(), 0))),
      big_endian_(LIBTIFF(TIFFIsBigEndian)(tiff.get()) != 0),
      orientation_(tiff.field<Short>(TIFFTAG_ORIENTATION, 1)) {
  const InputFile& file = *file_;
  tiff.require(std::min({height_, width_, samples_, piece_height_, piece_width_}) > 0);
  if (tiff.field<Long>(TIFFTAG_IMAGEDEPTH, 1) > 1)
    file.reject("is a TIFF volume in one page. Save it as a stack of pages.");
  if (!own_filter(compression_) && LIBTIFF(TIFFIsCODECConfigured)(static_cast<Short>(compression_)) == 0)
    file.reject(fmt::format("is a TIFF file of compression {}, which this libtiff lacks. Save it with Deflate or LZW.",
                            compression_));
  // ImageJ's palettes and inversion say how to show the values, which are the measurement.
  const bool for_display =
      declared.imagej && (photometric_ == PHOTOMETRIC_PALETTE || photometric_ == PHOTOMETRIC_MINISWHITE);
  choose_types(tiff, as_stored || for_display);
  read_metadata(tiff, declared);
  if (as_stored) spec_.metadata.colours.profile.clear();
  premultiplied_ &= !as_stored;
  if (!rendered_ &&
      (own_filter(compression_) || compression_ == COMPRESSION_NONE || compression_ == COMPRESSION_PACKBITS))
    predictor_ =
        static_cast<int>(std::clamp<Index>(directories.number(page, TIFFTAG_PREDICTOR), PREDICTOR_NONE, UINT16_MAX));
  if (predictor_ != PREDICTOR_NONE &&
      (predictor_ > PREDICTOR_FLOATINGPOINT || bits_ != 8 * size_of(stored_) || bits_ > 64))
    file.reject(fmt::format("is a TIFF file with predictor {} for {}-bit samples, which gpukit does not read.",
                            predictor_, bits_));
  empty_value_ = declared.calibration.missing.empty() ? 0 : declared.calibration.missing[0];
  spec_ = orientation_.turned(spec_);

  // Tiles may reach past the picture. Subsampled colour stores a third of its samples, at the least.
  const double covered =
      static_cast<double>(divide_up(height_, tiled_ ? piece_height_ : 1) * (tiled_ ? piece_height_ : 1)) *
      static_cast<double>(divide_up(width_, piece_width_) * piece_width_) * static_cast<double>(samples_);
  file.admit(static_cast<double>(piece_height_) * static_cast<double>(piece_width_) *
             static_cast<double>(samples_ * size_of(stored_)));
  file.admit_parts(std::max(covered * static_cast<double>(size_of(stored_)), static_cast<double>(spec_.bytes())),
                   declared.geographic
                       ? 0
                       : covered * static_cast<double>(bits_) / 8 / best_ratio(compression_) / (rendered_ ? 3 : 1));
  const auto offset_of = LIBTIFF(TIFFGetStrileOffset);
  const auto size_in_file = LIBTIFF(TIFFGetStrileByteCount);
  const auto size = static_cast<std::uint64_t>(file.size());
  for (Long piece = 0, pieces = (tiled_ ? LIBTIFF(TIFFNumberOfTiles) : LIBTIFF(TIFFNumberOfStrips))(tiff.get());
       piece < pieces; ++piece) {
    if (offset_of(tiff.get(), piece) > size || size_in_file(tiff.get(), piece) > size - offset_of(tiff.get(), piece))
      file.reject("is truncated.");
    const bool left_out =
        declared.geographic && offset_of(tiff.get(), piece) == 0 && size_in_file(tiff.get(), piece) == 0;
    if (compression_ != COMPRESSION_OJPEG && !left_out &&
        (offset_of(tiff.get(), piece) == 0 || size_in_file(tiff.get(), piece) == 0))
      file.reject("is a TIFF file that lacks some of its strips or tiles.");
  }
}

void TiffPage::choose_types(const TiffHandle& tiff, bool as_stored) {
  const InputFile& file = *file_;
  const int format = tiff.field<Short>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  // A pair of integers is moved about as one sample of twice their size.
  complex_integers_ = format == SAMPLEFORMAT_COMPLEXINT && (bits_ == 32 || bits_ == 64);
  const auto stored = type_of(complex_integers_ ? SAMPLEFORMAT_INT : format, bits_);
  if (!stored)
    file.reject(
        fmt::format("is a TIFF file with {}-bit samples of format {}, which gpukit does not read.", bits_, format));
  stored_ = *stored;
  const bool levels = stored_ == DType::kUint8 || stored_ == DType::kUint16;
  if (photometric_ == PHOTOMETRIC_YCBCR && compression_ == COMPRESSION_JPEG && !planar_) photometric_ = PHOTOMETRIC_RGB;
  rendered_ = photometric_ == PHOTOMETRIC_YCBCR || photometric_ == PHOTOMETRIC_LOGL ||
              photometric_ == PHOTOMETRIC_LOGLUV || compression_ == COMPRESSION_OJPEG;
  // Other kinds, such as a sensor's mosaic or spot inks, give their samples as they are.
  hides_palette_ = as_stored && photometric_ == PHOTOMETRIC_PALETTE;
  widens_ = !as_stored && photometric_ != PHOTOMETRIC_PALETTE;
  const bool lab = photometric_ == PHOTOMETRIC_CIELAB || photometric_ == PHOTOMETRIC_ICCLAB;
  if (lab && !(levels && bits_ % 8 == 0 && samples_ >= 3)) photometric_ = PHOTOMETRIC_ITULAB;
  if (as_stored && photometric_ != PHOTOMETRIC_RGB) photometric_ = PHOTOMETRIC_MINISBLACK;
  const bool cmyk =
      levels && bits_ % 8 == 0 && samples_ >= 4 && tiff.field<Short>(TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK;
  if ((photometric_ == PHOTOMETRIC_SEPARATED && !cmyk) || (photometric_ == PHOTOMETRIC_MINISWHITE && !levels))
    photometric_ = PHOTOMETRIC_MINISBLACK;
  if (photometric_ == PHOTOMETRIC_PALETTE) {
    std::array<Short*, 3> map{};
    tiff.require(levels && LIBTIFF(TIFFGetField)(tiff.get(), TIFFTAG_COLORMAP, map.data(), &map[1], &map[2]) != 0);
    const Index colours = Index{1} << bits_;
    // Some programs store 8-bit colours in these 16-bit entries.
    const bool wide =
        std::ranges::any_of(map, [&](const Short* part) { return *std::max_element(part, part + colours) > 255; });
    for (Index i = 0; i < 3 * colours; ++i)
      palette_.push_back(static_cast<Short>(map.at(i % 3)[i / 3] >> (wide && bits_ <= 8 ? 8 : 0)));
  }
  const Index channels = rendered_ ? 3
                                   : samples_ + (!palette_.empty()                       ? 2
                                                 : photometric_ == PHOTOMETRIC_SEPARATED ? -1
                                                                                         : 0);
  spec_ = picture_spec(rendered_           ? DType::kUint8
                       : complex_integers_ ? floating_type(true, bits_ == 64)
                                           : stored_,
                       height_, width_, channels);
  if (spec_.dtype == DType::kUint16 && bits_ < 16 && palette_.empty())
    spec_.metadata.levels.bits = static_cast<int>(bits_);
  const unsigned white = tiff.field<Short>(TIFFTAG_MAXSAMPLEVALUE, 0);
  if (white == 0 || tiff.field<const char*>(TIFFTAG_SOFTWARE, "") != std::string_view(kOwnSoftware)) return;
  Levels& own = spec_.metadata.levels;
  if (kind_of(spec_.dtype) == 'f') own.depth = white == UINT8_MAX ? DType::kUint8 : DType::kUint16;
  if (white < UINT16_MAX && (spec_.dtype == DType::kUint16 || own.depth == DType::kUint16))
    own.bits = static_cast<int>(std::bit_width(white));
}

void TiffPage::read_metadata(const TiffHandle& tiff, const Declarations& declared) {
  Metadata& metadata = spec_.metadata;
  Short extras = 0;
  const Short* kinds = nullptr;
  LIBTIFF(TIFFGetField)(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  metadata.alpha &= extras == 1 && kinds[0] != EXTRASAMPLE_UNSPECIFIED;
  metadata.bands = !metadata.alpha;
  metadata.alpha &=
      stored_ != DType::kUint8 || tiff.field<const char*>(TIFFTAG_SOFTWARE, "") != std::string_view(kOwnSoftware);
  premultiplied_ = metadata.alpha && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  Long size = 0;
  if (const char* profile = nullptr; LIBTIFF(TIFFGetField)(tiff.get(), TIFFTAG_ICCPROFILE, &size, &profile) != 0)
    metadata.colours.profile.assign(profile, size);
  if (photometric_ == PHOTOMETRIC_SEPARATED) ink_profile_ = std::exchange(metadata.colours.profile, "");
  const int unit = tiff.field<Short>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  const double scale = unit == RESUNIT_INCH         ? 1
                       : unit == RESUNIT_CENTIMETER ? kCentimetresAnInch
                       : declared.inches_a_unit > 0 ? 1 / declared.inches_a_unit
                                                    : 0;
  const Resolution resolution{tiff.field(TIFFTAG_XRESOLUTION, 0.0F) * scale,
                              tiff.field(TIFFTAG_YRESOLUTION, 0.0F) * scale};
  if (resolution.known()) metadata.geometry.resolution = resolution;
}

TiffPage TiffPage::following(Index pictures) const {
  TiffPage page = *this;
  page.bare_ = true;
  page.first_offset_ += pictures * stored_bytes();
  return page;
}

void TiffPage::tell_of_changes(const Reading& reading) const {
  if (!palette_.empty()) note_palette(*file_, reading);
  if (hides_palette_) reading.leave_out("its palette");
  if (photometric_ == PHOTOMETRIC_ITULAB) reading.note(*file_, "its samples are L, a and b, as they are stored.");
  if (photometric_ == PHOTOMETRIC_SEPARATED || photometric_ == PHOTOMETRIC_CIELAB || photometric_ == PHOTOMETRIC_ICCLAB)
    reading.leave_out("its CMYK or Lab colours");
}

void TiffPage::prepare(TiffHandle& tiff) const {
  if (compression_ == COMPRESSION_JPEG && !rendered_) tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  tiff.forget_complaints();
}

// Puts `count` samples of a decoded row `step` samples apart.
void TiffPage::place(const std::byte* row, Index count, Index step, std::byte* target) const {
  const Index size = size_of(stored_);
  if (bits_ == 8 * size) {
    if (step == 1) std::copy_n(row, count * size, target);
    for (Index i = 0; step > 1 && i < count; ++i) std::copy_n(row + i * size, size, target + i * step * size);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    Long value = packed_sample(row, i, bits_);
    if (bits_ == 24) value = __builtin_bswap32(value) >> 8;  // libtiff has put these in this machine's order
    if (kind_of(stored_) == 'i') value -= (value >> (bits_ - 1)) << bits_;
    if (stored_ == DType::kUint8 && widens_) value = to_full_range(value, (1U << bits_) - 1);
    std::memcpy(target + i * step * size, &value, static_cast<size_t>(size));
  }
}

// Leaves the first `rows` of a strip or a tile in `piece`, which has room for a whole one.
void TiffPage::read_piece(const TiffHandle& tiff, Index number, Index rows, std::span<std::byte> piece) const {
  const Index together = planar_ ? 1 : samples_;
  const Index pitch = divide_up(piece_width_ * together * bits_, 8);
  const Index size = size_of(stored_);
  const auto offset = static_cast<Index>(LIBTIFF(TIFFGetStrileOffset)(tiff.get(), static_cast<Long>(number)));
  const auto count = static_cast<Index>(LIBTIFF(TIFFGetStrileByteCount)(tiff.get(), static_cast<Long>(number)));
  if (count == 0) {
    visit(stored_, [&]<class T>(T) {
      std::fill_n(reinterpret_cast<T*>(piece.data()), std::ssize(piece) / size, convert<T>(empty_value_));
    });
    return;
  }
  // The units that the file's byte order applies to; and whether `piece` is in that order.
  const Index word = bits_ % 8 != 0 ? 1 : bits_ / (is_complex(spec_.dtype) ? 16 : 8);
  bool swapped = big_endian_;
  const bool reversed = tiff.field<Short>(TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_LSB2MSB;
  if (const std::optional<ChunkFilter> filter = own_filter(compression_)) {
    std::string packed = file_->text(offset, count);
    if (reversed) LIBTIFF(TIFFReverseBits)(reinterpret_cast<std::uint8_t*>(packed.data()), count);
    if (unfilter({&*filter, 1}, packed, piece).value_or(0) < pitch * rows)
      file_->reject("is a damaged TIFF file: a strip or tile does not decompress, or fails its checksum.");
  } else if (compression_ == COMPRESSION_NONE && !reversed && count >= pitch * rows) {
    file_->read(offset, piece.first(static_cast<size_t>(pitch * rows)));
  } else {
    const auto read = tiled_ ? LIBTIFF(TIFFReadEncodedTile) : LIBTIFF(TIFFReadEncodedStrip);
    tiff.require_pixels(read(tiff.get(), static_cast<Long>(number), piece.data(), pitch * rows) == pitch * rows);
    // libtiff has swapped the bytes, which predictor 3 does not want.
    swapped = big_endian_ && predictor_ == PREDICTOR_FLOATINGPOINT;
    if (swapped) swap_bytes(piece.first(static_cast<size_t>(pitch * rows)), word);
  }
  if (swapped && predictor_ != PREDICTOR_FLOATINGPOINT)
    swap_bytes(piece.first(static_cast<size_t>(pitch * rows)), word);
  for (Index y = 0; predictor_ != PREDICTOR_NONE && y < rows; ++y)
    undo_predictor(predictor_, piece.subspan(y * pitch, pitch), size, together);
}

// `samples` holds the pixels of `part`. Pieces are counted within that: across, then down, then by plane.
void TiffPage::read_pieces(const Box& part, Index begin, Index end, Array& samples, const Workspace& host) const {
  TiffHandle tiff(*file_, opening_, nullptr, TiffHandle::Offsets::kOnDemand);
  prepare(tiff);
  const ChunkGrid grid{{height_, width_}, {piece_height_, piece_width_}};
  const Box positions = grid.positions_under(part);
  const Index in_plane = element_count(positions.extent);
  const Index together = planar_ ? 1 : samples_;
  const Index pitch = divide_up(piece_width_ * together * bits_, 8);
  // A last strip may be stored at its full height, even where that is more than the picture's.
  const Index stated = tiled_ ? piece_height_ : tiff.field<Long>(TIFFTAG_ROWSPERSTRIP, 0);
  const Index room = pitch * std::clamp(stated, piece_height_, piece_height_ + kGrain * 16 / pitch);
  const Buffer piece = host.allocate_bytes(room);
  for (Index i = begin; i < end; ++i) {
    host.workers.check_cancelled();
    const Index plane = i / in_plane;
    const Shape position = position_in(positions, i % in_plane);
    const Box box = grid.clipped_box(position);
    read_piece(tiff, plane * element_count(grid.counts()) + grid.number_of(position),
               tiled_ ? piece_height_ : box.extent[0], {piece.get(), static_cast<size_t>(room)});
    const Index corner = (box.begin[0] - part.begin[0]) * part.extent[1] + box.begin[1] - part.begin[1];
    for (Index y = 0; y < box.extent[0]; ++y) {
      place(piece.get() + y * pitch, box.extent[1] * together, samples_ / together,
            samples.data() + ((corner + y * part.extent[1]) * samples_ + plane) * size_of(stored_));
    }
  }
}

void TiffPage::read_bare(const Box& rows, Array& samples, const Workspace& host) const {
  const Index size = size_of(stored_);
  const Index planes = planar_ ? samples_ : 1;
  const Index pitch = stored_bytes() / planes / height_;
  const Buffer spare = planes > 1 ? host.allocate_bytes(rows.extent[0] * pitch) : Buffer();
  const std::span bytes(planes > 1 ? spare.get() : samples.data(), static_cast<size_t>(rows.extent[0] * pitch));
  for (Index plane = 0; plane < planes; ++plane) {
    file_->read(first_offset_ + (plane * height_ + rows.begin[0]) * pitch, bytes);
    if (big_endian_) swap_bytes(bytes, size / (is_complex(spec_.dtype) ? 2 : 1));
    if (planes > 1) place(bytes.data(), rows.extent[0] * width_, samples_, samples.data() + plane * size);
  }
}

Array TiffPage::render(const Workspace& host) const {
  // Unless the file is mapped, libtiff 4.5 refuses uncompressed tiles whose size is no multiple of 1,024.
  std::string mapped = tiled_ && compression_ == COMPRESSION_NONE ? file_->text(0, file_->size()) : "";
  if (!mapped.empty()) mapped.replace(opening_.offset, opening_.bytes.size(), opening_.bytes);
  TiffHandle tiff(*file_, opening_, mapped.empty() ? nullptr : &mapped);
  prepare(tiff);
  Array packed = host.allocate({DType::kUint8, {height_, width_, 4}});
  // Asking for the file's own orientation leaves the pixels as they are stored.
  tiff.require_pixels(LIBTIFF(TIFFReadRGBAImageOriented)(
                          tiff.get(), static_cast<Long>(width_), static_cast<Long>(height_), packed.data<Long>(),
                          tiff.field<Short>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT), 1) != 0);
  Array picture = host.allocate(orientation_.turned(spec_));
  for_pixels<char, char>(packed, picture, host.workers, [](const char* from, char* to) { std::copy_n(from, 3, to); });
  return picture;
}

// From stored samples to grey or RGB, with straight alpha.
Array TiffPage::interpret(Array samples, const Workspace& host) const {
  Spec shown = spec_;
  std::copy_n(samples.shape().begin(), 2, shown.shape.begin());
  if (orientation_.code() != 1) shown = orientation_.turned(spec_);
  if (complex_integers_) {
    const Array parts{
        {bits_ == 32 ? DType::kInt16 : DType::kInt32, {2 * samples.spec.stored()}}, nullptr, std::move(samples.buffer)};
    return {shown, nullptr, cast_array(parts, floating_type(false, bits_ == 64), host).buffer};
  }
  Array picture = photometric_ == PHOTOMETRIC_SEPARATED ? cmyk_in_srgb(samples, ink_profile_, host)
                  : palette_.empty()                    ? std::move(samples)
                                                        : host.allocate(shown);
  const bool lab = photometric_ == PHOTOMETRIC_CIELAB || photometric_ == PHOTOMETRIC_ICCLAB;
  const auto colour = [&]<class T>(T) {  // NOLINT(bugprone-use-after-move): with a palette, `samples` was not moved
    const Long white = bits_ < 8 ? UINT8_MAX : (1U << bits_) - 1;
    if (!palette_.empty()) {
      for_pixels<T, T>(samples, picture, host.workers, [&](const T* from, T* to) {
        std::copy_n(&palette_[size_t{3} * from[0]], 3, to);
        for (Index c = 1; c < samples_; ++c) to[c + 2] = to_full_range<T>(from[c], (1U << bits_) - 1);
      });
    } else if (lab) {  // Little CMS wants a and b unsigned, and 16 bits of them as 257 times 8
      for_pixels<T, T>(picture, picture, host.workers, [&](const T* from, T* to) {
        for (int c = 1; c < 3; ++c) {
          const Long level = photometric_ == PHOTOMETRIC_CIELAB ? from[c] ^ (white / 2 + 1) : from[c];
          to[c] = static_cast<T>(std::min(level + (level >> 8), white));
        }
      });
    } else {
      for_pixels<T, T>(picture, picture, host.workers,
                       [&](const T* from, T* to) { to[0] = static_cast<T>(white - from[0]); });
    }
  };
  if (!palette_.empty() || lab || photometric_ == PHOTOMETRIC_MINISWHITE)
    stored_ == DType::kUint8 ? colour(std::uint8_t{}) : colour(Short{});
  if (auto managed = lab ? in_srgb(picture, lab_profile(), host) : std::nullopt) picture = std::move(*managed);
  const DType dtype = picture.dtype();
  if (premultiplied_ &&
      (dtype == DType::kUint8 || dtype == DType::kUint16 || dtype == DType::kFloat32 || dtype == DType::kFloat64)) {
    visit_sample(dtype, [&, last = spec_.shape[2] - 1]<class T>(T) {
      const double opaque = std::is_integral_v<T> ? static_cast<double>(kHighest<T>) : 1;
      for_pixels<T, T>(picture, picture, host.workers, [&](const T* from, T* to) {
        for (Index c = 0; c < last && from[last] != 0; ++c) to[c] = convert<T>(from[c] * opaque / from[last]);
      });
    });
  }
  return picture;
}

// A part opens the file anew, so it takes neighbouring pieces until it is worth that.
Shape TiffPage::part_extents() const {
  constexpr Index kAmplePixels = Index{1} << 18;
  if (rendered_ || orientation_.code() != 1) return {spec_.shape[0], spec_.shape[1]};
  Shape extents{piece_height_, piece_width_};
  while (extents[0] * extents[1] < kAmplePixels && (extents[0] < height_ || extents[1] < width_))
    extents[extents[1] >= width_ || (extents[0] < extents[1] && extents[0] < height_) ? 0 : 1] *= 2;
  return {std::min(extents[0], height_), std::min(extents[1], width_)};
}

Array TiffPage::decode(Box part, const Workspace& host) const {
  const Index pixel_bytes = spec_.bytes() / height_ / width_;
  file_->admit(static_cast<double>(element_count(part.extent)) * static_cast<double>(pixel_bytes));
  if (rendered_) return orientation_.upright(render(host), host);
  if (orientation_.code() != 1) part = Box::whole({height_, width_});
  Array samples = host.allocate(picture_spec(stored_, part.extent[0], part.extent[1], samples_));
  if (bare_) {
    read_bare(part, samples, host);
  } else {
    // Each task opens the file anew, so there are few.
    const Index pieces =
        divide_up(part.extent[1], piece_width_) * divide_up(part.extent[0], piece_height_) * (planar_ ? samples_ : 1);
    const Index tasks = std::min<Index>(Index{2} * host.workers.threads(), divide_up(samples.spec.bytes(), 4 * kGrain));
    host.workers.for_ranges(pieces, divide_up(pieces, tasks),
                            [&](Index begin, Index end) { read_pieces(part, begin, end, samples, host); });
  }
  return orientation_.upright(interpret(std::move(samples), host), host);
}

}  // namespace gpukit::io
