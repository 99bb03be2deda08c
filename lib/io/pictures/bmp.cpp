// BMP: OS/2's header and Windows' five, with palettes, bit fields and run lengths. stb_image decodes the rows, but for
// the kinds that it lacks: run lengths, 2 bits a pixel, and unusual fields.
#include <algorithm>

#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/pictures/stb_decoder.hpp"

namespace gpukit::io {
namespace {

constexpr Index kFileHeader = 14;
constexpr Index kCoreHeader = 12;  // OS/2's
constexpr Index kInfoHeader = 40;
constexpr Index kV3Header = 56;
constexpr Index kV5Header = 124;
constexpr Index kRle8 = 1;
constexpr Index kRle4 = 2;
constexpr Index kBitFields = 3;
constexpr Index kAlphaBitFields = 6;
constexpr std::string_view kEmbeddedProfile = "DEBM";  // these two are read backwards
constexpr std::string_view kSrgb = "BGRs";

Index padded_row(Index width, Index bits) { return divide_up(width * bits, 32) * 4; }

class BmpSource final : public PictureSource {
 public:
  BmpSource(InputFile file, const Reading& reading)
      : PictureSource(std::move(file)), offset_(field(10)), header_(field(14)) {
    const bool core = header_ == kCoreHeader;
    const Index width = core ? field<std::uint16_t>(18) : field<std::int32_t>(18);
    const Index height = core ? field<std::uint16_t>(20) : field<std::int32_t>(22);
    bits_ = field<std::uint16_t>(core ? 24 : 28);
    compression_ = optional_field(30);
    if (compression_ > kBitFields && compression_ != kAlphaBitFields)
      file_.reject("is a BMP file with a compression for printers. Save it as PNG.");
    const bool known_depth = bits_ == 24 || (bits_ <= 32 && std::has_single_bit(static_cast<unsigned>(bits_)));
    if (!known_depth || header_ < kCoreHeader || offset_ < kFileHeader + header_ ||
        (compression_ == kRle8 && bits_ != 8) || (compression_ == kRle4 && bits_ != 4))
      file_.reject("is a BMP file with a damaged header.");
    const Index channels = bits_ <= 8 ? read_palette(core ? 3 : 4, reading.settings.stored) : read_masks();
    Spec stored = picture_spec(DType::kUint8, std::abs(height), width, channels);
    stored.metadata.geometry.resolution = from_pixels_a_metre(static_cast<std::uint32_t>(optional_field(38)),
                                                              static_cast<std::uint32_t>(optional_field(42)));
    if (!reading.settings.stored && header_ >= kV5Header && file_.text(70, 4) == kEmbeddedProfile)
      stored.metadata.colours.profile = file_.text(kFileHeader + field(126), field(130));
    // Run lengths can skip any number of pixels.
    set_picture(stored, "BMP", Orientation(height > 0 ? 4 : 1), run_lengths() ? HUGE_VAL : 24);
  }

 private:
  template <class T = std::uint32_t>
  [[nodiscard]] Index field(Index offset) const {
    return read_number<T>(file_.text(offset, sizeof(T)).data());
  }

  // 0 where the header is too short to have it.
  [[nodiscard]] Index optional_field(Index offset) const {
    return offset + 4 <= kFileHeader + header_ ? field(offset) : 0;
  }

  [[nodiscard]] bool run_lengths() const { return compression_ == kRle8 || compression_ == kRle4; }

  // Both return the number of channels.
  Index read_palette(Index entry, bool as_stored) {
    for (size_t i = 0; as_stored && i < palette_.size(); ++i) palette_.at(i) = static_cast<std::uint8_t>(i / 3);
    if (as_stored) return 1;
    const Index stated = optional_field(46);
    const Index colours =
        std::min({(offset_ - kFileHeader - header_) / entry, Index{1} << bits_, stated > 0 ? stated : 256});
    const std::string entries = file_.text(kFileHeader + header_, colours * entry);
    bool grey = true;
    for (Index i = 0; i < colours; ++i) {
      std::reverse_copy(&entries[i * entry], &entries[i * entry + 3], &palette_.at(3 * i));
      grey &= entries[i * entry] == entries[i * entry + 1] && entries[i * entry] == entries[i * entry + 2];
    }
    return grey ? 1 : 3;
  }

  Index read_masks() {
    masks_ = bits_ == 16 ? std::array{0x7c00U, 0x3e0U, 0x1fU, 0U} : std::array{0xff0000U, 0xff00U, 0xffU, 0U};
    const int given = compression_ == 0 ? 0 : header_ >= kV3Header || compression_ == kAlphaBitFields ? 4 : 3;
    for (int c = 0; c < given; ++c) masks_.at(c) = static_cast<std::uint32_t>(field(kFileHeader + kInfoHeader + 4 * c));
    return masks_[3] != 0 ? 4 : 3;
  }

  void decode(Array& stored, const Workspace& host) override {
    Scanner pixels(file_.contents(), file_);
    pixels.take(offset_);
    const Index height = stored.shape()[0];
    const Index width = stored.shape()[1];
    const Index channels = stored.spec.stored() / (height * width);
    auto* const out = stored.data<std::uint8_t>();
    const auto paint = [&](Index pixel, Index colour) {
      std::copy_n(&palette_.at(3 * colour), channels, out + pixel * channels);
    };
    if (run_lengths()) {
      expand_runs(pixels, height, width,
                  [](Index, Index) {});  // a truncated file is refused before any pixel is touched
      for (Index pixel = 0; pixel < height * width; ++pixel) paint(pixel, 0);
      expand_runs(pixels, height, width, paint);
      return;
    }
    const Index pitch = padded_row(width, bits_);
    const char* const rows = pixels.take(pitch * (height - 1) + divide_up(width * bits_, 8)).data();
    const bool by_stb = suits_stb() && 4 * width < kMostStbBytes / 2;
    host.workers.for_ranges(height, grain_for(width), [&](Index begin, Index end) {
      if (by_stb) {
        const std::span band(out + begin * width * channels, out + end * width * channels);
        decode_with_stb(plain_header(end - begin, width), {rows + begin * pitch, pixels.rest().end()},
                        static_cast<int>(channels), band, file_);
        for (Index c = 0; bits_ > 8 && c < channels; ++c) correct_widening(band, channels, c, std::popcount(masks_[c]));
        return;
      }
      for (Index y = begin; y < end; ++y) {
        for (Index x = 0; x < width; ++x) {
          if (bits_ <= 8) {
            paint(y * width + x, packed_sample(rows + y * pitch, x, bits_));
          } else {
            unmask(rows + y * pitch + x * bits_ / 8, channels, out + (y * width + x) * channels);
          }
        }
      }
    });
  }

  // Its fields must each be one run of at most 8 bits, within the pixel.
  [[nodiscard]] bool suits_stb() const {
    if (bits_ <= 8) return bits_ != 2;
    if (bits_ == 24) return compression_ == 0;
    const auto is_plain = [&](std::uint32_t mask) {
      return mask != 0 && std::popcount(mask) <= 8 && std::has_single_bit((mask >> std::countr_zero(mask)) + 1) &&
             static_cast<Index>(std::bit_width(mask)) <= bits_;
    };
    return std::all_of(masks_.begin(), masks_.end() - (masks_[3] == 0 ? 1 : 0), is_plain);
  }

  // For so many of the rows, from the top down, with a whole palette or with all fields stated.
  [[nodiscard]] std::string plain_header(Index height, Index width) const {
    constexpr Index kV4Header = 108;
    const Index colours = bits_ <= 8 ? Index{1} << bits_ : 0;
    std::string head = "BM";
    for (const Index value : {Index{0}, Index{0}, kFileHeader + kV4Header + 4 * colours, kV4Header, width, -height,
                              1 | bits_ << 16, bits_ == 16 || bits_ == 32 ? kBitFields : 0})
      put<std::uint32_t>(head, value);
    head.resize(kFileHeader + kInfoHeader);
    for (const std::uint32_t mask : masks_) put<std::uint32_t>(head, mask);
    head.resize(kFileHeader + kV4Header);
    for (Index i = 0; i < colours; ++i)
      put<std::uint32_t>(head, palette_.at(3 * i) << 16 | palette_.at(3 * i + 1) << 8 | palette_.at(3 * i + 2));
    return head;
  }

  void unmask(const char* bytes, Index channels, std::uint8_t* out) const {
    std::uint32_t pixel = 0;
    std::copy_n(bytes, bits_ / 8, reinterpret_cast<char*>(&pixel));
    for (Index c = 0; c < channels; ++c) {
      const int shift = std::countr_zero(masks_[c] | 1U << 31);
      const std::uint32_t most = masks_[c] >> shift;
      const std::uint32_t level = pixel >> shift & most;
      out[c] = most == 0xff || most == 0 ? static_cast<std::uint8_t>(level) : to_full_range(level, most);
    }
  }

  // A count and a value is a run. A count of 0 starts a command: end of row, end of picture, a skip, or literal pixels.
  template <class Paint>
  void expand_runs(Scanner codes, Index height, Index width, const Paint& paint) const {
    for (Index x = 0, y = 0; y < height && !(codes.rest().empty() && y == height - 1 && x >= width);) {
      const Index count = codes.number();
      const char* const value = codes.take(1).data();
      const Index command = static_cast<std::uint8_t>(*value);
      if (count > 0 || command > 2) {
        const char* const source = count > 0 ? value : codes.take(divide_up(command * bits_, 16) * 2).data();
        for (Index i = 0; i < (count > 0 ? count : command); ++i, ++x) {
          if (x < width) paint(y * width + x, packed_sample(source, count > 0 ? i % (8 / bits_) : i, bits_));
        }
      } else if (command == 2) {
        x += codes.number();
        y += codes.number();
      } else {
        x = 0;
        y = command == 0 ? y + 1 : height;
      }
    }
  }

  Index offset_;
  Index header_;
  Index bits_ = 0;
  Index compression_ = 0;
  std::array<std::uint8_t, size_t{3} * 256> palette_{};
  std::array<std::uint32_t, 4> masks_{};
};

}  // namespace

std::unique_ptr<Source> open_bmp(InputFile file, const Reading& reading) {
  return std::make_unique<BmpSource>(std::move(file), reading);
}

void write_bmp(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  const Metadata& metadata = writing.array.spec.metadata;
  const bool alpha = shape[2] == 4;
  const Index colours = shape[2] == 1 ? 256 : 0;
  const Index header = alpha || !metadata.colours.profile.empty() ? kV5Header : kInfoHeader;
  const Index offset = kFileHeader + header + 4 * colours;
  const Index pitch = padded_row(shape[1], 8 * shape[2]);
  const Index end = offset + pitch * shape[0];
  const Resolution resolution = metadata.geometry.resolution.known() ? metadata.geometry.resolution : Resolution();
  std::string head = "BM";
  const auto fields = [&head](std::initializer_list<Index> values) {
    for (const Index value : values) put<std::uint32_t>(head, value);
  };
  fields({end + std::ssize(metadata.colours.profile), 0, offset, header, shape[1], shape[0], 1 | 8 * shape[2] << 16,
          alpha ? kBitFields : 0, pitch * shape[0], pixels_a_metre(resolution.x), pixels_a_metre(resolution.y), colours,
          0});
  if (header == kV5Header) {
    constexpr Index kPerceptualIntent = 4;
    fields({0xff0000, 0xff00, 0xff, alpha ? 0xff000000 : 0});
    head.append(metadata.colours.profile.empty() ? kSrgb : kEmbeddedProfile).append(48, '\0');
    fields({kPerceptualIntent, metadata.colours.profile.empty() ? 0 : end - kFileHeader,
            std::ssize(metadata.colours.profile), 0});
  }
  for (Index level = 0; level < colours; ++level) fields({level * 0x010101});
  write_rows(writing, head, true, [&](std::string& bytes, Index y) {
    append_as_bgr(bytes, writing.array, y);
    bytes.append(static_cast<size_t>(pitch - shape[1] * shape[2]), '\0');
  });
  writing.file.append(metadata.colours.profile);
}

}  // namespace gpukit::io
