// Which format a file is in, by its first bytes.
#include <algorithm>
#include <array>

#include "lib/io/codecs.hpp"
#include "lib/io/sinks.hpp"
#include "lib/io/text/lines.hpp"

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
  return std::ranges::none_of(head, [](unsigned char c) {
    return c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\f' && c != kEndOfDosText;
  });
}

bool has_at(std::string_view head, size_t offset, std::string_view signature) {
  return head.size() > offset && head.substr(offset).starts_with(signature);
}

// A table may well start with "P1", so the sizes have to follow too.
bool is_portable_map(std::string_view head) {
  if (head.size() < 4 || head[0] != 'P' || "1234567Ff"sv.find(head[1]) == std::string_view::npos ||
      " \t\r\n#"sv.find(head[2]) == std::string_view::npos)
    return false;
  const std::string_view next = trim(head.substr(2));
  if (head[1] == '7') return head.find("ENDHDR") != std::string_view::npos;
  Lines lines(next);
  std::string_view line;
  while (lines.next(line) && (trim(line).empty() || trim(line)[0] == '#')) {
  }
  const bool column_of_numbers = head[2] != ' ' && to_index(trim(line)) && is_text(head) && head[1] > '3';
  return to_index(take_word(line)).has_value() && !column_of_numbers;
}

// An ID3 tag gives its length in four bytes of seven bits.
bool is_tagged_flac(const InputFile& file, std::string_view head) {
  if (!head.starts_with("ID3") || head.size() < 10) return false;
  Index length = 0;
  for (const char c : head.substr(6, 4)) length = length << 7 | (c & 0x7f);
  return length + 14 <= file.size() && file.text(length + 10, 4) == "fLaC";
}

// Its fourth line has the Fortran formats of its arrays, after a third that starts with a type such as RUA.
bool is_harwell_boeing(std::string_view head) {
  Lines lines(head);
  std::array<std::string_view, 4> first;
  for (std::string_view& line : first) lines.next(line);
  const std::string type = lower_case(take_word(first[2]));
  return type.size() == 3 && type.find_first_of("rcpi") == 0 && type.find_last_of("ae") == 2 &&
         trim(first[3]).starts_with('(');
}

// Formats that are recognised only to say what they are, and what to do.
std::string_view foreign_format(std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kSignatures{{
      {"\x0e\x03\x13\x01", "an HDF4 file. Convert it with h4toh5"},
      {"\xd0\xcf\x11\xe0", "an Office document. Save the sheet as CSV"},
      {"%PDF", "a PDF document. Save the page as PNG"},
      {"\xff\xfe", "UTF-16 text. Save it as UTF-8"},
      {"\xfe\xff", "UTF-16 text. Save it as UTF-8"},
      {"BZh9", "compressed with bzip2. Pipe it through bzcat"},
      {"\xfd\x37zXZ", "compressed with xz. Pipe it through xzcat"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd. Pipe it through zstdcat"},
      {"OggS", "Ogg sound. Save it as WAV or FLAC"},
      {"ID3\x03", "MP3 sound. Save it as WAV or FLAC"},
  }};
  for (const auto& [signature, name] : kSignatures) {
    if (head.starts_with(signature)) return name;
  }
  if (has_at(head, 4, "ftyp")) return "a film, or a camera's raw file. Save a picture from it as JPEG or PNG";
  if (!is_text(head)) return "of an unknown kind. If it holds bare values, describe them with --raw";
  if (is_harwell_boeing(head))
    return "a Harwell-Boeing or Rutherford-Boeing matrix, which gpukit does not read. Use its Matrix Market form";
  return "";
}

}  // namespace

// A file of just the size that --raw describes is raw whatever it holds, since an offset may skip a known header.
bool is_raw(const InputFile& file, std::string_view head, const BinaryLayout& layout) {
  if (head.starts_with("\x93NUMPY")) return false;
  const bool sized = std::ranges::count(layout.spec.shape, -1) == 0;
  if (sized && file.size() == layout.offset + layout.spec.bytes() && (layout.offset > 0 || !is_text(head))) return true;
  const std::string name = lower_case(file.name());
  const auto is_its_extension = [&](const auto& choice) {
    return choice.first != "raw" && choice.first != "bin" &&
           (name.ends_with("." + choice.first) || name.ends_with("." + choice.first + ".gz"));
  };
  constexpr std::array kOnlyRead{".gif", ".nc", ".heic", ".heif", ".avif"};
  if (std::ranges::none_of(format_choices(), is_its_extension) &&
      std::ranges::none_of(kOnlyRead, [&](const char* extension) { return name.ends_with(extension); }))
    return true;
  try {
    recognise(file, head);
    return false;
  } catch (const Error&) {
    return true;
  }
}

Opener* recognise(const InputFile& file, std::string_view head, bool triplets) {
  constexpr size_t kMatHeader = 128;
  if (head.starts_with("\x93NUMPY")) return open_npy;
  if (head.starts_with("\x89PNG")) return open_png;
  if (head.starts_with("\xff\xd8\xff")) return open_jpeg;
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) return open_npz;
  if (head.starts_with("GIF87a") || head.starts_with("GIF89a")) return open_gif;
  if (head.starts_with("#?RADIANCE") || head.starts_with("#?RGBE")) return open_hdr;
  if (head.starts_with("SIMPLE  =")) return open_fits;
  if (head.starts_with("\x89HDF")) return open_hdf5;
  if (head.starts_with("CDF\x01") || head.starts_with("CDF\x02") || head.starts_with("CDF\x05")) return open_netcdf;
  if (looks_like_nifti(head)) return open_nifti;
  if (is_portable_map(head)) return open_pnm;
  if (has_banner(head)) return open_matrix_market;
  if (!is_text(head)) {
    for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
      if (head.starts_with(signature)) return open_tiff;
    }
    if (head.starts_with("RIFF") && has_at(head, 8, "WEBP")) return open_webp;
    if (looks_like_heif(head)) return open_heif;
    if (has_at(head, 8, "WAVE") || head.starts_with("fLaC")) return open_sound;
    if (is_tagged_flac(file, head)) return open_sound;
    if (head.starts_with("BM") && !has_at(head, 208, "MAP ")) return open_bmp;
    if (has_at(head, kMatHeader - 4, "\0\x02IM"sv) || has_at(head, kMatHeader - 4, "\x02\0MI"sv)) return open_mat73;
    if (has_at(head, kMatHeader - 4, "\0\x01IM"sv) || has_at(head, kMatHeader - 4, "\x01\0MI"sv)) return open_mat;
    if (has_at(head, 257, "ustar")) return open_sigmf_archive;
    if (looks_like_hdf5(file)) return open_hdf5;
    if (looks_like_mrc(head, file.name())) return open_mrc;
    if (looks_like_mat4(head)) return open_mat;
    if (looks_like_tga(head)) return open_tga;
  }
  if (head.starts_with("MATLAB 5.0 MAT") || head.starts_with("MATLAB 7.3 MAT")) file.reject("is truncated or damaged.");
  if (const std::string_view kind = foreign_format(head); !kind.empty()) file.reject(fmt::format("is {}.", kind));
  // Read as a table, its indices would pass for values.
  if (const std::string name = lower_case(file.name());
      !triplets && (name.ends_with(".mtx") || name.ends_with(".mtx.gz"))) {
    file.reject(
        "has no Matrix Market banner. Add one as its first line, such as: %%MatrixMarket matrix coordinate real "
        "general. If it has no line of sizes either, use --triplets.");
  }
  return open_table;
}

}  // namespace gpukit::io
