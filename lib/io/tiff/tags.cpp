#include "lib/io/tiff/tags.hpp"

#include <tiff.h>

#include <cmath>
#include <utility>

#include "lib/io/files/output_file.hpp"

namespace gpukit::io {

void TiffTags::set_shorts(int tag, const std::vector<Index>& values) {
  Entry& entry = entries_[tag] = {TIFF_SHORT, values.size()};
  for (const Index value : values) put<std::uint16_t>(entry.bytes, value);
}

void TiffTags::set_long(int tag, Index value) { set_offsets(tag, {value}, false); }

void TiffTags::set_offsets(int tag, const std::vector<Index>& values, bool big) {
  Entry& entry = entries_[tag] = {big ? TIFF_LONG8 : TIFF_LONG, values.size()};
  for (const Index value : values) (big ? put<std::uint64_t> : put<std::uint32_t>)(entry.bytes, value);
}

void TiffTags::set_doubles(int tag, const std::vector<double>& values) {
  entries_[tag] = {TIFF_DOUBLE, values.size(), std::string(as_text(std::as_bytes(std::span(values))))};
}

// The last convergent of its continued fraction whose terms have 32 bits.
void TiffTags::set_fraction(int tag, double value) {
  std::pair<double, double> before{1, 0};
  std::pair<double, double> best{std::min<double>(std::floor(value), UINT32_MAX), 1};
  for (double rest = value; std::abs(best.first / best.second - value) > 1e-15 * value;) {
    rest = 1 / (rest - std::floor(rest));
    const std::pair next(std::floor(rest) * best.first + before.first, std::floor(rest) * best.second + before.second);
    if (!(next.first <= UINT32_MAX && next.second <= UINT32_MAX)) break;
    before = std::exchange(best, next);
  }
  Entry& entry = entries_[tag] = {TIFF_RATIONAL, 1};
  for (const double term : {best.first, best.second}) put<std::uint32_t>(entry.bytes, static_cast<Index>(term));
}

void TiffTags::set_text(int tag, const std::string& text) {
  entries_[tag] = {TIFF_ASCII, text.size() + 1, text + '\0'};
}

void TiffTags::set_bytes(int tag, const std::string& bytes) { entries_[tag] = {TIFF_UNDEFINED, bytes.size(), bytes}; }

std::string TiffTags::directory(Index offset, bool big, bool last) const {
  const size_t word = big ? 8 : 4;
  const auto put_word = big ? put<std::uint64_t> : put<std::uint32_t>;
  const Index values_offset = offset + static_cast<Index>((big ? 8 : 2) + entries_.size() * (4 + 2 * word) + word);
  std::string entries;
  std::string values;
  (big ? put<std::uint64_t> : put<std::uint16_t>)(entries, std::ssize(entries_));
  for (const auto& [tag, entry] : entries_) {
    put<std::uint16_t>(entries, tag);
    put<std::uint16_t>(entries, entry.type);
    put_word(entries, static_cast<Index>(entry.count));
    if (entry.bytes.size() <= word) {
      entries.append(entry.bytes).append(word - entry.bytes.size(), '\0');
    } else {
      put_word(entries, values_offset + std::ssize(values));
      values.append(entry.bytes).append(entry.bytes.size() % 2, '\0');  // offsets are even
    }
  }
  put_word(entries, last ? 0 : values_offset + std::ssize(values));
  return entries + values;
}

}  // namespace gpukit::io
