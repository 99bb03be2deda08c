// GIF's first frame, through giflib.
#include <gif_lib.h>

#include <algorithm>

#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

class Frames {
 public:
  explicit Frames(InputFile& file) : file_(file), rest_(file.contents()) {
    const auto read = [](GifFileType* gif, GifByteType* bytes, int count) {
      std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
      const size_t copied = rest.copy(reinterpret_cast<char*>(bytes), static_cast<size_t>(count));
      rest.remove_prefix(copied);
      return static_cast<int>(copied);
    };
    gif_.reset(DGifOpen(&rest_, read, nullptr));
    require(gif_ ? GIF_OK : GIF_ERROR);
  }

  // Goes as far as the next frame's pixels.
  bool next() {
    for (GifRecordType type{}; !rest_.empty();) {  // many files lack the closing byte
      require(DGifGetRecordType(gif_.get(), &type));
      if (type == TERMINATE_RECORD_TYPE) break;
      if (type == IMAGE_DESC_RECORD_TYPE) return require(DGifGetImageHeader(gif_.get()));
      int code = 0;
      GifByteType* block = nullptr;
      require(DGifGetExtension(gif_.get(), &code, &block));
      if (GraphicsControlBlock control{}; code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                          DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
        transparent = control.TransparentColor;
      while (block != nullptr) require(DGifGetExtensionNext(gif_.get(), &block));
    }
    return false;
  }

  void skip_pixels() {
    int size = 0;
    GifByteType* block = nullptr;
    for (require(DGifGetCode(gif_.get(), &size, &block)); block != nullptr;)
      require(DGifGetCodeNext(gif_.get(), &block));
  }

  void read_row(std::vector<GifPixelType>& row) {
    require(DGifGetLine(gif_.get(), row.data(), static_cast<int>(row.size())));
  }

  const GifFileType* operator->() const { return gif_.get(); }

  int transparent = NO_TRANSPARENT_COLOR;

 private:
  bool require(int status) const {
    if (status != GIF_OK) file_.reject("is a truncated or damaged GIF file.");
    return true;
  }

  InputFile& file_;
  std::string_view rest_;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_{nullptr,
                                                            [](GifFileType* gif) { DGifCloseFile(gif, nullptr); }};
};

class GifSource final : public PictureSource {
 public:
  GifSource(InputFile file, const Reading& reading)
      : PictureSource(std::move(file)), as_stored_(reading.settings.stored) {
    constexpr double kBestRatio = 2731;  // pixels a byte: a code of 12 bits stands for at most 4,096
    Frames frames(file_);
    if (!frames.next()) file_.reject("is a truncated GIF file, or one without a picture.");
    const GifImageDesc& first = frames->Image;
    Spec stored = picture_spec(DType::kUint8, std::max(frames->SHeight, first.Top + first.Height),
                               std::max(frames->SWidth, first.Left + first.Width),
                               as_stored_                ? 1
                               : frames.transparent >= 0 ? 4
                                                         : 3);
    file_.admit(static_cast<double>(stored.bytes()), 1.0 * first.Width * first.Height / kBestRatio);
    Index& count = stored.metadata.origin.pages;
    for (frames.skip_pixels(); frames.next(); frames.skip_pixels()) ++count;
    if (count > 1) reading.note(file_, fmt::format("read the first of {} frames.", count));
    if (count > 1) reading.leave_out("its other frames");
    set_picture(stored, "GIF");
  }

 private:
  void decode(Array& stored, const Workspace& host) override {
    Frames frames(file_);
    frames.next();
    const GifImageDesc& frame = frames->Image;
    const ColorMapObject* const map = as_stored_                  ? nullptr
                                      : frame.ColorMap != nullptr ? frame.ColorMap
                                                                  : frames->SColorMap;
    std::array<std::array<std::uint8_t, 4>, 256> palette{};
    for (int i = 0; i < 256; ++i) {
      const auto level = static_cast<GifByteType>(i);
      const GifColorType colour = map == nullptr        ? GifColorType{level, level, level}
                                  : i < map->ColorCount ? map->Colors[i]
                                                        : GifColorType{};
      palette.at(i) = {colour.Red, colour.Green, colour.Blue,
                       static_cast<std::uint8_t>(i == frames.transparent ? 0 : 255)};
    }
    const Index width = stored.shape()[1];
    const Index channels = as_stored_ ? 1 : stored.shape()[2];
    const auto paint = [&](Index pixel, int colour) {
      std::copy_n(palette.at(colour).begin(), channels, stored.data<std::uint8_t>() + pixel * channels);
    };
    if (frame.Width < width || frame.Height < stored.shape()[0]) {
      for (Index pixel = 0; pixel < width * stored.shape()[0]; ++pixel)
        paint(pixel, frames.transparent >= 0 ? frames.transparent : frames->SBackGroundColor);
    }
    std::vector<GifPixelType> row(static_cast<size_t>(frame.Width));
    using Passes = std::vector<std::pair<int, int>>;  // first row, and step
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (Index y = first; y < frame.Height && !row.empty(); y += step) {
        host.workers.check_cancelled();
        frames.read_row(row);
        for (Index x = 0; x < frame.Width; ++x) paint((frame.Top + y) * width + frame.Left + x, row[x]);
      }
    }
  }

  bool as_stored_;
};

}  // namespace

std::unique_ptr<Source> open_gif(InputFile file, const Reading& reading) {
  return std::make_unique<GifSource>(std::move(file), reading);
}

}  // namespace gpukit::io
