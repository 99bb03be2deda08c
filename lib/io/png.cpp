// PNG through libpng. Its error handlers throw, which unwinds through the library as a longjmp would.
#include <png.h>
#include <zlib.h>

#include "lib/core/error.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/orientation.hpp"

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
    png_read_info(handles_.png, handles_.info);
    constexpr double kBestDeflateRatio = 1032;
    if (static_cast<double>(png_get_rowbytes(handles_.png, handles_.info)) *
            png_get_image_height(handles_.png, handles_.info) >
        kBestDeflateRatio * static_cast<double>(file.size())) {
      file.reject("is truncated: its header promises more pixels than a file of its size can hold.");
    }
    png_set_expand(handles_.png);  // palettes, shallow greys, and transparent colours
    png_set_swap(handles_.png);
    passes_ = png_set_interlace_handling(handles_.png);
    png_read_update_info(handles_.png, handles_.info);
  }

  [[nodiscard]] Spec stored_spec() const {
    return picture_spec(png_get_bit_depth(handles_.png, handles_.info) == 16 ? DType::kUint16 : DType::kUint8,
                        png_get_image_height(handles_.png, handles_.info),
                        png_get_image_width(handles_.png, handles_.info),
                        png_get_channels(handles_.png, handles_.info));
  }

  [[nodiscard]] Orientation orientation() const {
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(handles_.png, handles_.info, &size, &exif) == 0) return {};
    return Orientation({reinterpret_cast<const char*>(exif), size});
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

class PngSource final : public FileSource {
 public:
  explicit PngSource(InputFile file) : FileSource(std::move(file)) {
    const Decoder decoder(file_);
    orientation_ = decoder.orientation();
    set_spec(orientation_.turned(decoder.stored_spec()), true);
  }

  Array load(const Workspace& host) override {
    Array stored = host.allocate(orientation_.turned(spec()));
    Decoder(file_).decode(stored, host.workers);
    return orientation_.upright(std::move(stored), host);
  }

 private:
  Orientation orientation_;
};

}  // namespace

std::unique_ptr<Source> open_png(InputFile file) { return std::make_unique<PngSource>(std::move(file)); }

void write_png(const Array& picture, OutputFile& file, const Workers& workers) {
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
  // One filter and run-length matches come close to zlib's default on photographs, at a fraction of its time.
  png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_PAETH);
  png_set_compression_strategy(png, Z_RLE);
  png_set_compression_buffer_size(png, size_t{1} << 18);
  png_write_info(png, handles.info);
  png_set_swap(png);
  for (Index row = 0; row < shape[0]; ++row) {
    workers.check_cancelled();
    png_write_row(png, picture.data<png_byte>() + row * (picture.spec.bytes() / shape[0]));
  }
  png_write_end(png, nullptr);
}

}  // namespace gpukit::io
