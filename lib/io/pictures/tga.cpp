// Truevision TGA: grey, colour and palette pictures, plain or in run lengths.
#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kHeader = 18;
constexpr int kMapped = 1;
constexpr int kColour = 2;
constexpr int kGrey = 3;
constexpr int kRunLengths = 8;  // added to those
constexpr int kAlphaBits = 0x0f;
constexpr int kFromRight = 0x10;
constexpr int kFromTop = 0x20;

struct [[gnu::packed]] Header {
  std::uint8_t comment_length;
  std::uint8_t has_palette;
  std::uint8_t type;
  std::uint16_t first_colour;
  std::uint16_t colours;
  std::uint8_t colour_bits;
  std::uint16_t left;
  std::uint16_t top;
  std::uint16_t width;
  std::uint16_t height;
  std::uint8_t bits;
  std::uint8_t flags;

  [[nodiscard]] int kind() const { return type & ~kRunLengths; }
};
static_assert(sizeof(Header) == kHeader);

bool is_colour_depth(int bits) { return bits == 15 || bits == 16 || bits == 24 || bits == 32; }

class TgaSource final : public PictureSource {
 public:
  explicit TgaSource(InputFile file)
      : PictureSource(std::move(file)),
        header_(read_number<Header>(file_.head(kHeader).data())),
        bits_(header_.kind() == kMapped ? header_.colour_bits : header_.bits) {
    // The top bit of 16 is alpha by the header's word, but programs disagree on its sense, so it is left out.
    channels_ = header_.kind() == kGrey ? bits_ / 8 : bits_ == 32 ? 4 : 3;
    if (bits_ == 32 && header_.kind() == kColour && (header_.flags & kAlphaBits) == 0 && fourth_byte_is_zero())
      channels_ = 3;
    const bool from_top = (header_.flags & kFromTop) != 0;
    const int orientation = (header_.flags & kFromRight) != 0 ? (from_top ? 2 : 3) : (from_top ? 1 : 4);
    set_picture(picture_spec(DType::kUint8, header_.height, header_.width, channels_), "TGA", Orientation(orientation),
                256);
  }

 private:
  // Calls take(pixel, its bytes) for every pixel.
  template <class Take>
  void for_pixels(const Take& take) {
    Scanner bytes(file_.contents(), file_);
    bytes.take(Index{kHeader} + header_.comment_length);
    const Index entry = divide_up(header_.colour_bits, 8);
    const std::string_view palette = bytes.take(header_.has_palette * header_.colours * entry);
    const Index size = divide_up(header_.bits, 8);
    const Index total = Index{header_.width} * header_.height;
    for (Index pixel = 0; pixel < total;) {
      const Index code = (header_.type & kRunLengths) != 0 ? bytes.number() : 0;
      const Index count = (header_.type & kRunLengths) != 0 ? std::min((code & 0x7f) + 1, total - pixel) : total;
      const Index step = code >= 0x80 ? 0 : size;
      const char* source = bytes.take(size + step * (count - 1)).data();
      for (const Index end = pixel + count; pixel < end; ++pixel, source += step) {
        if (header_.kind() != kMapped) {
          take(pixel, source);
          continue;
        }
        const int colour =
            (size == 1 ? read_number<std::uint8_t>(source) : read_number<std::uint16_t>(source)) - header_.first_colour;
        if (colour < 0 || colour >= header_.colours)
          file_.reject("is a damaged TGA file: a colour is not in its palette.");
        take(pixel, &palette[colour * entry]);
      }
    }
  }

  // Some programs that declare no alpha store it all the same, and others store padding.
  bool fourth_byte_is_zero() {
    bool zero = true;
    for_pixels([&](Index /*pixel*/, const char* bytes) { zero &= bytes[3] == 0; });
    return zero;
  }

  void decode(Array& stored, const Workspace& /*host*/) override {
    for_pixels([&](Index pixel, const char* bytes) {
      char* const out = stored.data<char>() + pixel * channels_;
      if (channels_ == 3 && bits_ <= 16) {
        for (int c = 0; c < 3; ++c)
          out[c] = static_cast<char>(to_full_range(read_number<std::uint16_t>(bytes) >> (10 - 5 * c) & 31, 31));
        return;
      }
      std::copy_n(bytes, channels_, out);
      if (channels_ >= 3) std::swap(out[0], out[2]);
    });
  }

  Header header_;
  int bits_;  // of a colour
  int channels_;
};

}  // namespace

bool looks_like_tga(std::string_view head) {
  if (head.size() < kHeader) return false;
  const auto header = read_number<Header>(head.data());
  const bool bytes = header.bits == 8 || header.bits == 16;
  const bool depth_fits = header.kind() == kMapped   ? bytes && header.has_palette == 1
                          : header.kind() == kColour ? is_colour_depth(header.bits)
                                                     : header.kind() == kGrey && bytes;
  const bool palette_fits =
      header.has_palette == 1 ? is_colour_depth(header.colour_bits) : header.has_palette == 0 && header.colours == 0;
  return depth_fits && palette_fits && header.width > 0 && header.height > 0 && header.flags < 0x40;
}

std::unique_ptr<Source> open_tga(InputFile file, const Reading& /*reading*/) {
  return std::make_unique<TgaSource>(std::move(file));
}

void write_tga(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  const Header header{.type = static_cast<std::uint8_t>(shape[2] < 3 ? kGrey : kColour),
                      .width = static_cast<std::uint16_t>(shape[1]),
                      .height = static_cast<std::uint16_t>(shape[0]),
                      .bits = static_cast<std::uint8_t>(8 * shape[2]),
                      .flags = static_cast<std::uint8_t>(kFromTop | (shape[2] % 2 == 0 ? 8 : 0))};
  write_rows(writing, std::string(reinterpret_cast<const char*>(&header), kHeader), false,
             [&](std::string& bytes, Index y) { append_as_bgr(bytes, writing.array, y); });
  writing.file.append(std::string(8, '\0') + "TRUEVISION-XFILE." + '\0');
}

}  // namespace gpukit::io
