// PNG through libpng. Its error handlers throw, which unwinds through the library as a longjmp would.
#include <png.h>

#include "lib/core/codec.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/exif.hpp"
#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/pictures/png_rows.hpp"

namespace gpukit::io {
namespace {

// Warnings concern chunks that the pixels do not depend on.
void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

class Decoder {
 public:
  explicit Decoder(InputFile& file) : rest_(file.contents()) {
    const auto reject = [](png_structp png, png_const_charp message) {
      static_cast<const InputFile*>(png_get_error_ptr(png))->reject(fmt::format("is a damaged PNG file: {}.", message));
    };
    handles_.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &file, reject, ignore_warning);
    handles_.info = png_create_info_struct(handles_.png);
    if (handles_.info == nullptr) throw std::bad_alloc();
    png_set_read_fn(handles_.png, &rest_, [](png_structp png, png_bytep bytes, size_t count) {
      std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
      if (count > rest.size()) png_error(png, "it is truncated");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(bytes), count));
    });
    png_set_user_limits(handles_.png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_option(handles_.png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_read_info(handles_.png, handles_.info);
    const double packed = static_cast<double>(png_get_rowbytes(handles_.png, handles_.info)) *
                          png_get_image_height(handles_.png, handles_.info);
    file.admit(packed, packed / kBestDeflateRatio);
    png_set_expand(handles_.png);  // palettes, shallow greys, and transparent colours
    png_set_swap(handles_.png);
    passes_ = png_set_interlace_handling(handles_.png);
    png_read_update_info(handles_.png, handles_.info);
  }

  [[nodiscard]] Spec stored_spec() const {
    const auto [png, info] = std::pair(handles_.png, handles_.info);
    Spec spec =
        picture_spec(png_get_bit_depth(png, info) == 16 ? DType::kUint16 : DType::kUint8,
                     png_get_image_height(png, info), png_get_image_width(png, info), png_get_channels(png, info));
    png_charp name = nullptr;
    png_bytep profile = nullptr;
    png_uint_32 size = 0;
    if (int method = 0; png_get_iCCP(png, info, &name, &method, &profile, &size) != 0)
      spec.metadata.profile.assign(reinterpret_cast<const char*>(profile), size);
    png_uint_32 x = 0;
    png_uint_32 y = 0;
    if (int unit = 0; png_get_pHYs(png, info, &x, &y, &unit) != 0 && unit == PNG_RESOLUTION_METER)
      spec.metadata.resolution = from_pixels_a_metre(x, y);
    return spec;
  }

  void decode(Array& picture, const Workers& workers) const {
    const Index pitch = picture.spec.bytes() / picture.shape()[0];
    for (int pass = 0; pass < passes_; ++pass) {
      for (Index row = 0; row < picture.shape()[0]; ++row) {
        workers.check_cancelled();
        png_read_row(handles_.png, picture.data<png_byte>() + row * pitch, nullptr);
      }
    }
    png_read_end(handles_.png, nullptr);
  }

 private:
  struct Handles {
    png_structp png = nullptr;
    png_infop info = nullptr;
    ~Handles() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  std::string_view rest_;
  Handles handles_;
  int passes_ = 1;
};

class PngSource final : public PictureSource {
 public:
  PngSource(InputFile file, const Reading& reading) : PictureSource(std::move(file)) {
    // EXIF may stand behind the pixels, where libpng would find it only after decoding them.
    Scanner chunks(file_.contents(), file_, true);
    chunks.take(8);
    Exif exif;
    for (std::string_view type; type != "IEND"; chunks.take(4)) {
      const Index size = chunks.number<std::uint32_t>();
      type = chunks.take(4);
      const std::string_view data = chunks.take(size);
      if (type == "eXIf") exif = read_exif(data);
      if (type == "acTL") reading.note(file_, "read the first frame of an animation.");
    }
    set_picture(Decoder(file_).stored_spec(), "PNG", exif.orientation);
  }

 private:
  void decode(Array& stored, const Workspace& host) override { Decoder(file_).decode(stored, host.workers); }
};

}  // namespace

std::unique_ptr<Source> open_png(InputFile file, const Reading& reading) {
  return std::make_unique<PngSource>(std::move(file), reading);
}

void write_png(const Writing& writing) {
  const Array& picture = writing.array;
  OutputFile& file = writing.file;
  const std::string from_card =
      picture.card != nullptr ? picture.card->device().codec()->compress_png(picture, writing.host) : "";
  struct Handles {
    png_structp png = nullptr;
    png_infop info = nullptr;
    ~Handles() { png_destroy_write_struct(&png, &info); }
  } handles;
  const auto reject = [](png_structp png, png_const_charp message) {
    fail(ErrorKind::kFile, "cannot write {}: {}.", static_cast<const OutputFile*>(png_get_error_ptr(png))->name(),
         message);
  };
  png_structp png = handles.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &file, reject, ignore_warning);
  handles.info = png_create_info_struct(png);
  if (handles.info == nullptr) throw std::bad_alloc();
  const auto append = [](png_structp writer, png_bytep bytes, size_t count) {
    static_cast<OutputFile*>(png_get_io_ptr(writer))->append({reinterpret_cast<const char*>(bytes), count});
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  constexpr int kColourTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                  PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape& shape = picture.shape();
  png_set_IHDR(png, handles.info, static_cast<png_uint_32>(shape[1]), static_cast<png_uint_32>(shape[0]),
               static_cast<int>(8 * size_of(picture.dtype())), kColourTypes[shape[2] - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  const Metadata& metadata = picture.spec.metadata;
  if (!metadata.profile.empty()) {
    png_set_benign_errors(png, 1);  // a profile that libpng finds faulty is left out
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_iCCP(png, handles.info, "ICC profile", PNG_COMPRESSION_TYPE_BASE,
                 reinterpret_cast<png_const_bytep>(metadata.profile.data()),
                 static_cast<png_uint_32>(metadata.profile.size()));
    if (png_get_valid(png, handles.info, PNG_INFO_iCCP) == 0)
      writing.host.log->note(file.name() + ": the input's ICC profile is faulty, and was left out.");
  }
  if (metadata.resolution.known()) {
    png_set_pHYs(png, handles.info, pixels_a_metre(metadata.resolution.x), pixels_a_metre(metadata.resolution.y),
                 PNG_RESOLUTION_METER);
  }
  png_write_info(png, handles.info);
  const auto write_chunk = [png](const char* type, std::string_view data) {
    png_write_chunk(png, reinterpret_cast<png_const_bytep>(type), reinterpret_cast<png_const_bytep>(data.data()),
                    data.size());
  };
  const auto take = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += Slot::kBytes) write_chunk("IDAT", bytes.substr(at, Slot::kBytes));
  };
  if (picture.card != nullptr) {
    take(from_card);
  } else {
    compress_png_rows(picture, writing.host.workers, take);
  }
  write_chunk("IEND", "");
}

}  // namespace gpukit::io
