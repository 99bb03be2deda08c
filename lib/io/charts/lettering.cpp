// The font is part of the program, so that a chart looks the same on a machine that has none.
#include "lib/io/charts/lettering.hpp"

#include <memory>
#include <pugixml.hpp>

#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

asm(".pushsection .rodata\n"
    "kFontFile: .incbin \"" GPUKIT_FONT
    "\"\n"
    ".popsection");
extern "C" const unsigned char kFontFile[];

namespace gpukit::io {
namespace {

struct Font {
  stbtt_fontinfo glyphs{};
  float scale = 0;

  Font() {
    stbtt_InitFont(&glyphs, kFontFile, 0);
    scale = stbtt_ScaleForMappingEmToPixels(&glyphs, kLetterSize);
  }

  [[nodiscard]] float advance(wchar_t letter) const {
    int width = 0;
    stbtt_GetCodepointHMetrics(&glyphs, letter, &width, nullptr);
    return static_cast<float>(width) * scale;
  }
};

}  // namespace

std::wstring letters_in(const std::string& text) {
  std::wstring letters = pugi::as_wide(text);
  for (wchar_t& letter : letters) {
    if (letter < ' ' || (letter >= 0xd800 && letter < 0xe000) || (letter | 1) == 0xffff || letter > 0x10ffff)
      letter = ' ';
  }
  return letters;
}

Index width_of(const std::string& text) {
  const Font font;
  float width = 0;
  for (const wchar_t letter : letters_in(text)) width += font.advance(letter);
  return static_cast<Index>(std::ceil(width));
}

std::string fitted_to_width(const std::string& text, Index width) {
  if (width_of(text) <= width) return text;
  const Font font;
  std::wstring kept;
  float used = font.advance(L'…');
  for (const wchar_t letter : letters_in(text)) {
    used += font.advance(letter);
    if (used > static_cast<float>(width)) break;
    kept += letter;
  }
  return pugi::as_utf8(kept + L'…');
}

void for_lettered_pixels(const Label& label, const std::function<void(Index, Index, double)>& ink) {
  const Font font;
  auto pen = static_cast<float>(-label.anchor * static_cast<double>(width_of(label.text)));
  for (const wchar_t letter : letters_in(label.text)) {
    int width = 0;
    int height = 0;
    int left = 0;
    int top = 0;
    const std::unique_ptr<unsigned char, void (*)(unsigned char*)> levels(
        stbtt_GetCodepointBitmapSubpixel(&font.glyphs, font.scale, font.scale, pen - std::floor(pen), 0, letter, &width,
                                         &height, &left, &top),
        [](unsigned char* bitmap) { stbtt_FreeBitmap(bitmap, nullptr); });
    for (Index i = 0; i < Index{width} * height; ++i) {
      const Index along = static_cast<Index>(std::floor(pen)) + left + i % width;
      const Index down = kHalfDigit + top + i / width;
      ink(label.x + (label.upwards ? down : along), label.y + (label.upwards ? -along : down), levels.get()[i] / 255.0);
    }
    pen += font.advance(letter);
  }
}

}  // namespace gpukit::io
