// Truevision TGA: grey, colour and palette pictures, plain or in run lengths. stb_image decodes them. It misplaces
// a palette that does not start at colour 0, and takes a bad index for the first colour, so it gets indices as grey.
#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/pictures/stb_decoder.hpp"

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
  TgaSource(InputFile file, const Reading& reading)
      : PictureSource(std::move(file)), header_(read_number<Header>(file_.head(kHeader).data())) {
    Scanner bytes(file_.contents(), file_);
    bytes.take(Index{kHeader} + header_.comment_length);
    palette_ = bytes.take(Index{header_.has_palette} * header_.colours * divide_up(header_.colour_bits, 8));
    pixels_ = bytes.rest();
    const bool indices = header_.kind() == kMapped && reading.settings.stored;
    mapped_ = header_.kind() == kMapped && !indices;
    // The top bit of 16 is alpha by the header's word, but programs disagree on its sense, so it is left out.
    const int bits = mapped_ ? header_.colour_bits : header_.bits;
    channels_ = indices ? 1 : header_.kind() == kGrey ? bits / 8 : bits == 32 ? 4 : 3;
    const bool from_top = (header_.flags & kFromTop) != 0;
    const Orientation orientation((header_.flags & kFromRight) != 0 ? (from_top ? 2 : 3) : (from_top ? 1 : 4));
    const DType dtype = indices && bits == 16 ? DType::kUint16 : DType::kUint8;
    set_picture(picture_spec(dtype, header_.height, header_.width, channels_), "TGA", orientation, 256);
    // Some programs that declare no alpha store it all the same, and others store padding.
    if (bits != 32 || header_.kind() != kColour || (header_.flags & kAlphaBits) != 0) return;
    Array all = reading.host.allocate(picture_spec(dtype, header_.height, header_.width, 4));
    decode_pixels(header_, pixels_, bytes_in(all), reading.host.workers);
    for (Index i = 3; i < all.spec.stored(); i += 4) {
      if (all.data<std::uint8_t>()[i] != 0) return;
    }
    set_picture(picture_spec(dtype, header_.height, header_.width, channels_ = 3), "TGA", orientation, 256);
  }

 private:
  static std::span<std::uint8_t> bytes_in(Array& array) {
    return {array.data<std::uint8_t>(), static_cast<size_t>(array.spec.bytes())};
  }

  // In the order in which they are stored. Plain rows go a band at a time; runs may cross rows, so they cannot.
  void decode_pixels(const Header& given, std::string_view body, std::span<std::uint8_t> out,
                     const Workers& workers) const {
    const bool runs = (given.type & kRunLengths) != 0;
    const Index pitch = given.width * divide_up(given.bits, 8);
    const Index out_pitch = std::ssize(out) / given.height;
    if (!runs && std::ssize(body) < pitch * given.height) file_.reject("is truncated.");
    if (runs && Index{4} * given.width * given.height > kMostStbBytes)
      file_.reject("is a run-length encoded TGA file of over 2^29 pixels. Save it without compression.");
    workers.for_ranges(given.height, runs ? given.height : grain_for(given.width), [&](Index begin, Index end) {
      const Header plain{
          .type = static_cast<std::uint8_t>(given.kind() == kMapped ? given.type - kMapped + kGrey : given.type),
          .width = given.width,
          .height = static_cast<std::uint16_t>(end - begin),
          .bits = given.bits,
          .flags = kFromTop};
      const Index channels = out_pitch / given.width;
      const std::span band = out.subspan(begin * out_pitch, (end - begin) * out_pitch);
      decode_with_stb({reinterpret_cast<const char*>(&plain), kHeader}, body.substr(begin * pitch),
                      static_cast<int>(channels), band, file_);
      for (int c = 0; given.kind() == kColour && given.bits <= 16 && c < 3; ++c) correct_widening(band, 3, c, 5);
    });
  }

  void decode(Array& stored, const Workspace& host) override {
    if (!mapped_) return decode_pixels(header_, pixels_, bytes_in(stored), host.workers);
    if (header_.colours == 0) file_.reject("is a damaged TGA file: its palette is empty.");
    std::vector<std::uint8_t> colours(static_cast<size_t>(header_.colours) * channels_);
    decode_pixels({.type = kColour, .width = header_.colours, .height = 1, .bits = header_.colour_bits}, palette_,
                  colours, host.workers);
    Array indices =
        host.allocate({header_.bits == 8 ? DType::kUint8 : DType::kUint16, {header_.height, header_.width}});
    decode_pixels(header_, pixels_, bytes_in(indices), host.workers);
    for (Index i = 0; i < indices.spec.stored(); ++i) {
      const Index colour = (header_.bits == 8 ? indices.data<std::uint8_t>()[i] : indices.data<std::uint16_t>()[i]) -
                           header_.first_colour;
      if (colour < 0 || colour >= header_.colours)
        file_.reject("is a damaged TGA file: a colour is not in its palette.");
      std::copy_n(&colours[colour * channels_], channels_, stored.data<std::uint8_t>() + i * channels_);
    }
  }

  Header header_;
  std::string_view palette_;
  std::string_view pixels_;
  bool mapped_ = false;  // the palette is to be applied
  int channels_ = 0;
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

std::unique_ptr<Source> open_tga(InputFile file, const Reading& reading) {
  return std::make_unique<TgaSource>(std::move(file), reading);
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
