#include "lib/io/location.hpp"

#include "lib/io/files/scanner.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

std::string_view text_of_png(InputFile& file) {
  Scanner chunks(file.contents(), file, true);
  chunks.take(8);
  for (std::string_view type; type != "IEND"; chunks.take(4)) {
    const Index size = chunks.number<std::uint32_t>();
    type = chunks.take(4);
    const std::string_view data = chunks.take(size);
    if (type == "tEXt" && data.starts_with(kLocationKeyword)) return data.substr(kLocationKeyword.size());
  }
  file.reject("holds no location: gpukit mandelbrot did not write it, or its text has been removed.");
}

}  // namespace

std::string read_location(const std::string& path, const Job& job) {
  InputFile file(path, job, {}, [](const InputFile&, std::string_view) {});
  const bool png = file.head(4) == "\x89PNG";
  if (!png && file.size() > 16 << 20) file.reject("is larger than 16 MiB, the limit for such a text.");
  const std::string_view content = png ? text_of_png(file) : file.contents();
  if (content.find('\0') != std::string_view::npos) file.reject("is not UTF-8 text. Save it as that.");
  std::string text;
  Lines lines(content);
  for (std::string_view line; lines.next(line);) text.append(line) += '\n';
  return text;
}

}  // namespace gpukit::io
