#include "lib/io/sources.hpp"

#include <algorithm>
#include <array>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/lines.hpp"

namespace gpukit::io {
namespace {

using namespace std::string_view_literals;

bool has_banner(std::string_view head) {
  Lines lines(head);
  std::string_view line;
  while (lines.next(line) && trim(line).empty()) {
  }
  const std::string word = lower_case(take_word(line));
  return word == "%%matrixmarket" || word == "%matrixmarket";
}

bool is_text(std::string_view head) {
  return std::ranges::none_of(
      head, [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\f'; });
}

// Formats that are recognised only to say what they are.
std::string_view foreign_format(std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kSignatures{{
      {"PK\x03\x04", "a zip archive, such as .npz or .xlsx"},
      {"II*\0"sv, "a TIFF picture"},
      {"MM\0*"sv, "a TIFF picture"},
      {"GIF8", "a GIF picture"},
      {"RIFF", "a WAV or WebP file"},
      {"MATLAB ", "a MATLAB file"},
      {"\x89HDF", "an HDF5 file"},
      {"%PDF", "a PDF document"},
      {"\xff\xfe", "UTF-16 text (save it as UTF-8)"},
      {"\xfe\xff", "UTF-16 text (save it as UTF-8)"},
  }};
  for (const auto& [signature, name] : kSignatures) {
    if (head.starts_with(signature)) return name;
  }
  const bool portable_map =
      head.size() > 2 && head[0] == 'P' && head[1] >= '1' && head[1] <= '7' && (head[2] == '\n' || head[2] == '\r');
  return portable_map ? "a PNM picture" : is_text(head) ? "" : "of an unknown kind";
}

std::unique_ptr<Source> recognise(InputFile file, const std::optional<RawLayout>& raw, Log& log) {
  const std::string head = file.head(4096);
  if (head.starts_with("\x93NUMPY")) return open_npy(std::move(file), log);
  if (raw) return open_binary(std::move(file), {raw->spec, raw->offset}, log);
  if (head.starts_with("\x89PNG")) return open_png(std::move(file));
  if (head.starts_with("\xff\xd8\xff")) return open_jpeg(std::move(file));
  if (head.starts_with("BM") && !is_text(head)) return open_bmp(std::move(file));
  if (has_banner(head)) return open_matrix_market(std::move(file));
  if (const std::string_view kind = foreign_format(head); !kind.empty()) {
    file.reject(fmt::format(
        "is {}. gpukit reads .npy, Matrix Market, text tables, PNG, JPEG and BMP; --raw describes a headerless file.",
        kind));
  }
  // Read as a table, its indices would pass for values.
  if (const std::string name = lower_case(file.name()); name.ends_with(".mtx") || name.ends_with(".mtx.gz")) {
    file.reject(
        "has no Matrix Market banner. Add one as its first line, such as: %%MatrixMarket matrix coordinate real "
        "general");
  }
  return open_table(std::move(file), log);
}

}  // namespace

RawLayout parse_raw_layout(const std::string& text) {
  const auto parts = split(text, ":");
  if (parts.size() < 2 || parts.size() > 3) refuse("'{}' is not DTYPE:SHAPE[:OFFSET], such as uint16:1080x1920", text);
  return {{parse_dtype(parts[0]), parse_indices(parts[1], "xX,", 0)}, parts.size() == 3 ? parse_index(parts[2], 0) : 0};
}

std::unique_ptr<Source> open_source(const std::string& path, const std::optional<RawLayout>& raw, const Job& job,
                                    Log& log) {
  try {
    // Raw values may begin with gzip's signature by chance.
    return recognise(InputFile(path, job, !raw || path.ends_with(".gz")), raw, log);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory) throw;
    fail(ErrorKind::kMemory, "{}: {}", path, error.what());
  }
}

}  // namespace gpukit::io
