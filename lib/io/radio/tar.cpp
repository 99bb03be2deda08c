#include "lib/io/radio/tar.hpp"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "lib/core/text.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

// Where a header's fields start.
constexpr size_t kTarSize = 124;
constexpr size_t kTarChecksum = 148;
constexpr size_t kTarKind = 156;
constexpr size_t kTarMagic = 257;

// Octal or, for a size from 8 GiB on, binary after a byte of 128. -1 if it is neither.
Index tar_number(std::string_view field) {
  if (field.size() == 12 && field.starts_with(std::string_view("\x80\0\0\0", 4)))
    return read_number<Index>(&field[4], true);
  field = trim(field.substr(0, field.find('\0')));
  Index value = -1;
  std::from_chars(field.begin(), field.end(), value, 8);
  return value;
}

// Its own field counts as spaces.
Index tar_checksum(std::string header) {
  header.replace(kTarChecksum, 8, 8, ' ');
  return std::accumulate(header.begin(), header.end(), Index{0}, [](Index sum, unsigned char c) { return sum + c; });
}

}  // namespace

std::vector<TarMember> list_tar(const InputFile& file) {
  constexpr Index kLongestExtension = 1 << 16;
  std::vector<TarMember> members;
  TarMember next{.size = -1};  // what an extended header has said of it
  for (Index offset = 0; offset < file.size();) {
    const std::string header = file.text(offset, kTarBlock);
    if (header[0] == '\0') break;
    offset += kTarBlock;
    const Index size = next.size >= 0 ? next.size : tar_number(std::string_view(header).substr(kTarSize, 12));
    if (size < 0 || tar_number(std::string_view(header).substr(kTarChecksum, 8)) != tar_checksum(header))
      file.reject("is not a tar archive, or a damaged one.");
    if (size > file.size() - offset) file.reject("is truncated.");
    const char kind = header[kTarKind];
    const std::string extension =
        kind == 'x' || kind == 'L' ? file.text(offset, std::min(size, kLongestExtension)) : "";
    if (kind == '0' || kind == '\0')
      members.push_back({next.name.empty() ? header.substr(0, 100).c_str() : next.name, offset, size});
    next = {.name = kind == 'L' ? extension.c_str() : "", .size = -1};
    for (const std::string_view line : split(kind == 'x' ? std::string_view(extension) : "", "\n")) {
      const std::string_view setting = line.substr(line.find(' ') + 1);
      if (setting.starts_with("path=")) next.name = setting.substr(5);
      if (setting.starts_with("size=")) next.size = to_index(setting.substr(5)).value_or(-1);
    }
    offset += divide_up(size, kTarBlock) * kTarBlock;
  }
  return members;
}

std::string tar_header(const std::string& name, Index size) {
  constexpr size_t kMode = 100;
  std::string header(kTarBlock, '\0');
  const auto set = [&](size_t at, std::string_view text) { header.replace(at, text.size(), text); };
  set(0, name);
  set(kMode, fmt::format("0000644{0}0000000{0}0000000{0}{1:011o}{0}00000000000", '\0', size % (Index{1} << 33)));
  if (size >= Index{1} << 33) {
    set(kTarSize, std::string_view("\x80\0\0\0", 4));
    write_number(&header[kTarSize + 4], size, true);
  }
  header[kTarKind] = '0';
  set(kTarMagic, std::string_view("ustar\0"
                                  "00",
                                  8));
  set(kTarChecksum, fmt::format("{:06o}{} ", tar_checksum(header), '\0'));
  return header;
}

}  // namespace gpukit::io
