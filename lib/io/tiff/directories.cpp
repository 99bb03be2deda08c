#include "lib/io/tiff/directories.hpp"

#include <tiff.h>

#include <algorithm>
#include <set>

#include "lib/io/files/scanner.hpp"

namespace gpukit::io {

TiffDirectories::TiffDirectories(const InputFile& file) : file_(file), big_endian_(file.head(2) == "MM") {
  if (number_at(2, 2) == TIFF_VERSION_BIG) word_ = 8;
  const Index count_size = word_ == 8 ? 8 : 2;
  std::set<Index> seen;
  for (Index offset = offset_at(word_); offset != 0;) {
    const Index entries = number_at(offset, count_size);
    if (entries > UINT16_MAX || !seen.insert(offset).second)
      file.reject("is a damaged TIFF file: its pages do not follow each other.");
    offsets_.push_back(offset);
    const Index link = offset + count_size + entries * (4 + 2 * word_);
    offset = link == file.size() ? 0 : offset_at(link);  // some files end without the last link
  }
  if (offsets_.empty()) file.reject("is a truncated or damaged TIFF file: it has no page.");
}

Index TiffDirectories::number_at(Index place, Index size) const {
  std::string bytes = file_.text(place, size);
  if (big_endian_) std::ranges::reverse(bytes);
  bytes.resize(sizeof(Index));
  const auto number = read_number<Index>(bytes.data());
  if (number < 0) file_.reject("is a damaged TIFF file.");
  return number;
}

Index TiffDirectories::offset_at(Index place) const { return number_at(place, word_); }

TiffDirectories::Tag TiffDirectories::tag(Index page, int number) const {
  const Index count_size = word_ == 8 ? 8 : 2;
  const Index entry = 4 + 2 * word_;
  const Index first = offsets_[page] + count_size;
  const std::string entries = file_.text(first, number_at(offsets_[page], count_size) * entry);
  for (Index at = 0; at < std::ssize(entries); at += entry) {
    if (read_number<std::uint16_t>(&entries[at], big_endian_) == number)
      return {number_at(first + at + 4, word_), number_at(first + at + 2, 2), first + at + 4 + word_};
  }
  return {};
}

std::string TiffDirectories::text(Index page, int number) const {
  const Tag found = tag(page, number);
  const Index start = found.count > word_ ? offset_at(found.place) : found.place;
  if (found.count == 0 || found.count > file_.size() - start) return "";
  const std::string bytes = file_.text(start, found.count);
  return bytes.substr(0, bytes.find('\0'));
}

Index TiffDirectories::number(Index page, int number) const {
  const Tag found = tag(page, number);
  return found.count == 0 ? 0 : number_at(found.place, found.type == TIFF_SHORT ? 2 : 4);
}

std::vector<double> TiffDirectories::numbers(Index page, int number) const {
  const Tag found = tag(page, number);
  const Index size = found.type == TIFF_SHORT ? 2 : found.type == TIFF_RATIONAL || found.type == TIFF_DOUBLE ? 8 : 0;
  if (size == 0 || found.count > file_.size() / size) return {};
  const Index start = found.count * size > word_ ? offset_at(found.place) : found.place;
  const std::string bytes = found.count * size > file_.size() - start ? "" : file_.text(start, found.count * size);
  std::vector<double> values;
  for (const char* at = bytes.data(); at < bytes.data() + bytes.size(); at += size) {
    const auto term = [&](int i) -> double { return read_number<std::uint32_t>(at + Index{4} * i, big_endian_); };
    values.push_back(found.type == TIFF_SHORT    ? read_number<std::uint16_t>(at, big_endian_)
                     : found.type == TIFF_DOUBLE ? read_number<double>(at, big_endian_)
                                                 : term(0) / term(1));
  }
  return values;
}

bool TiffDirectories::is_auxiliary(Index page) const {
  return (number(page, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

bool TiffDirectories::is_mask(Index page) const { return (number(page, TIFFTAG_SUBFILETYPE) & FILETYPE_MASK) != 0; }

Seekable::Patch TiffDirectories::opening_at(Index page) const {
  std::string bytes;
  (word_ == 8 ? put<std::uint64_t> : put<std::uint32_t>)(bytes, offsets_[page]);
  if (big_endian_) std::ranges::reverse(bytes);
  return {word_, bytes};
}

}  // namespace gpukit::io
