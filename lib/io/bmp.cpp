// BMP. stb_image decodes it, but pads a truncated file with black, so the header is checked against the file here.
#include <stb_image.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/orientation.hpp"

namespace gpukit::io {
namespace {

constexpr Index kFileHeader = 14;
constexpr Index kCoreHeader = 12;  // OS/2's
constexpr Index kInfoHeader = 40;
constexpr Index kV4Header = 108;
constexpr Index kBitFields = 3;

Index padded_row(Index width, Index bits) { return divide_up(width * bits, 32) * 4; }

template <class T>
void put(std::string& bytes, Index value) {
  const auto narrow = static_cast<T>(value);
  bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
}

// The headers of an uncompressed picture, with room for `colours` palette entries before its pixels.
std::string headers(Index width, Index height, Index bits, Index colours) {
  const bool alpha = bits == 32;
  const Index info = alpha ? kV4Header : kInfoHeader;
  const Index offset = kFileHeader + info + 4 * colours;
  const Index pixel_bytes = padded_row(width, bits) * std::abs(height);
  std::string bytes = "BM";
  for (const Index field : {offset + pixel_bytes, Index{0}, offset, info, width, height})
    put<std::uint32_t>(bytes, field);
  for (const Index field : {Index{1}, bits}) put<std::uint16_t>(bytes, field);
  for (const Index field : {alpha ? kBitFields : 0, pixel_bytes, Index{0}, Index{0}, colours, Index{0}})
    put<std::uint32_t>(bytes, field);
  if (alpha) {
    for (const Index mask : {0xff0000U, 0xff00U, 0xffU, 0xff000000U}) put<std::uint32_t>(bytes, mask);
    bytes += "BGRs";  // the colour space sRGB, read backwards
  }
  bytes.resize(static_cast<size_t>(kFileHeader + info));
  return bytes;
}

class BmpSource final : public FileSource {
 public:
  explicit BmpSource(InputFile file) : FileSource(std::move(file)), bytes_(file_.contents()) {
    const Index offset = field<std::uint32_t>(10);
    const Index header = field<std::uint32_t>(14);
    const bool core = header == kCoreHeader;
    const Index width = core ? field<std::uint16_t>(18) : field<std::int32_t>(18);
    const Index height = core ? field<std::uint16_t>(20) : field<std::int32_t>(22);
    const Index bits = field<std::uint16_t>(core ? 24 : 28);
    const Index compression = core ? 0 : field<std::uint32_t>(30);
    if (compression != 0 && compression != kBitFields)
      file_.reject("is a compressed BMP file. Save it uncompressed, or as PNG.");
    if (width <= 0 || height == 0 || bits == 0 || bits > 32 || offset < kFileHeader + header)
      file_.reject("is a BMP file with a damaged header.");
    if (std::abs(height) > INT32_MAX / 4 / width)
      file_.reject("is too large for the BMP reader, which stops at 2^29 pixels. Save it as PNG.");
    if (offset + padded_row(width, bits) * (std::abs(height) - 1) + divide_up(width * bits, 8) > file_.size())
      file_.reject("is truncated.");

    channels_ = compression == kBitFields && header >= 56 && field<std::uint32_t>(66) != 0 ? 4 : 3;
    if (bits <= 8) {
      // stb_image misjudges an OS/2 palette's length, and leaves the entries past a short one undefined: give it a full
      // one.
      const Index entry = core ? 3 : 4;
      const Index stated = core ? 0 : field<std::uint32_t>(46);
      const Index colours =
          std::min({(offset - kFileHeader - header) / entry, Index{1} << bits, stated > 0 ? stated : 256});
      std::string palette(size_t{4} * 256, '\0');
      bool grey = true;
      for (Index i = 0; i < colours; ++i) {
        const std::string_view colour =
            std::string_view(bytes_).substr(static_cast<size_t>(kFileHeader + header + i * entry), 3);
        colour.copy(&palette[4 * i], 3);
        grey &= colour[0] == colour[1] && colour[1] == colour[2];
      }
      bytes_ = headers(width, height, bits, 256) + palette + bytes_.substr(static_cast<size_t>(offset));
      if (grey) channels_ = 1;
    }
    set_spec(picture_spec(DType::kUint8, std::abs(height), width, channels_), true);
  }

  Array load(const Workspace& host) override {
    int width = 0;
    int height = 0;
    int stored_channels = 0;
    const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
        stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes_.data()),
                              static_cast<int>(std::min<size_t>(bytes_.size(), INT32_MAX)), &width, &height,
                              &stored_channels, channels_),
        stbi_image_free);
    if (!pixels || height != spec().shape[0] || width != spec().shape[1])
      file_.reject("is a damaged or unsupported BMP file.");
    Array picture = host.allocate(spec());
    std::copy_n(pixels.get(), spec().bytes(), picture.data<stbi_uc>());
    return picture;
  }

 private:
  template <class T>
  [[nodiscard]] Index field(Index offset) const {
    T value = 0;
    file_.read(offset, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  std::string bytes_;
  int channels_ = 3;
};

}  // namespace

std::unique_ptr<Source> open_bmp(InputFile file) { return std::make_unique<BmpSource>(std::move(file)); }

// Written here, because stb_image_write would turn grey into colour.
void write_bmp(const Array& picture, OutputFile& file) {
  const Index height = picture.shape()[0];
  const Index width = picture.shape()[1];
  const Index channels = picture.shape()[2];
  const Index stored = channels == 2 ? 4 : channels;
  std::string bytes = headers(width, height, 8 * stored, channels == 1 ? 256 : 0);
  for (Index level = 0; channels == 1 && level < 256; ++level) put<std::uint32_t>(bytes, level * 0x010101);
  for (Index y = height - 1; y >= 0; --y) {
    for (Index x = 0; x < width; ++x) {
      const char* const pixel = picture.data<char>() + (y * width + x) * channels;
      for (Index c = 0; c < stored; ++c) bytes += pixel[c == 3 ? channels - 1 : channels < 3 ? 0 : 2 - c];
    }
    bytes.append(static_cast<size_t>(padded_row(width, 8 * stored) - width * stored), '\0');
    file.append(std::exchange(bytes, {}));
  }
}

}  // namespace gpukit::io
