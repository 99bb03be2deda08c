// The font is part of the program, so that a chart looks the same on a machine that has none.
#include "lib/io/pictures/lettering.hpp"

#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

asm(".pushsection .rodata\n"
    "kFontFile: .incbin \"" GPUKIT_FONT
    "\"\n"
    ".popsection");
extern "C" const unsigned char kFontFile[];

namespace gpukit::io {

void draw_label(Array& picture, const Label& label) {
  constexpr float kSize = 15;
  constexpr Index kHalfDigit = 5;  // from the baseline to the middle
  stbtt_fontinfo font{};
  stbtt_InitFont(&font, kFontFile, 0);
  const float scale = stbtt_ScaleForMappingEmToPixels(&font, kSize);
  const auto advance = [&](char letter) {
    int width = 0;
    stbtt_GetCodepointHMetrics(&font, letter, &width, nullptr);
    return static_cast<float>(width) * scale;
  };
  float pen = 0;
  for (const char letter : label.text) pen -= static_cast<float>(label.anchor) * advance(letter);
  for (const char letter : label.text) {
    int width = 0;
    int height = 0;
    int left = 0;
    int top = 0;
    const std::unique_ptr<unsigned char, void (*)(unsigned char*)> ink(
        stbtt_GetCodepointBitmapSubpixel(&font, scale, scale, pen - std::floor(pen), 0, letter, &width, &height, &left,
                                         &top),
        [](unsigned char* bitmap) { stbtt_FreeBitmap(bitmap, nullptr); });
    for (Index i = 0; i < Index{width} * height; ++i) {
      const Index along = static_cast<Index>(std::floor(pen)) + left + i % width;
      const Index down = kHalfDigit + top + i / width;
      const Index x = label.x + (label.upwards ? down : along);
      const Index y = label.y + (label.upwards ? -along : down);
      if (x < 0 || y < 0 || x >= picture.shape()[1] || y >= picture.shape()[0]) continue;
      for (std::uint8_t& level : std::span(picture.data<std::uint8_t>() + 3 * (y * picture.shape()[1] + x), 3))
        level = static_cast<std::uint8_t>(level * (255 - ink.get()[i]) / 255);
    }
    pen += advance(letter);
  }
}

}  // namespace gpukit::io
