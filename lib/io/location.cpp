#include "lib/io/location.hpp"

#include <zlib.h>

#include "lib/io/pictures/png_chunks.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr Index kMostBytes = 16 << 20;

std::string inflated(std::string_view packed, const InputFile& file) {
  std::string text(kMostBytes, '\0');
  uLongf size = text.size();
  if (uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(packed.data()),
                 packed.size()) != Z_OK)
    file.reject("has a location that is damaged, or larger than 16 MiB.");
  text.resize(size);
  return text;
}

// Editors that keep the text may compress it.
std::string text_of_png(InputFile& file) {
  std::optional<std::string> text;
  for_each_chunk(file, [&](std::string_view type, std::string_view data) {
    if (text || !data.starts_with(kLocationKeyword)) return;
    data.remove_prefix(kLocationKeyword.size());
    if (type == "tEXt") text = data;
    if (type == "zTXt" && !data.empty()) text = inflated(data.substr(1), file);
  });
  if (!text) file.reject("holds no location: gpukit mandelbrot did not write it, or its text has been removed.");
  return *text;
}

}  // namespace

std::string read_location(const std::string& path, const Job& job) {
  InputFile file(path, job, {}, [](const InputFile&, std::string_view) {});
  const bool png = file.head(4) == "\x89PNG";
  if (!png && file.size() > kMostBytes) file.reject("is larger than 16 MiB, the limit for such a text.");
  const std::string content = png ? text_of_png(file) : std::string(file.contents());
  if (content.find('\0') != std::string::npos)
    file.reject(file.head(2) == "\xff\xd8" ? "is a JPEG, and only a PNG carries its view."
                                           : "is not UTF-8 text. Save it as that.");
  std::string text;
  Lines lines(content);
  for (std::string_view line; lines.next(line);) text.append(line) += '\n';
  return text;
}

}  // namespace gpukit::io
