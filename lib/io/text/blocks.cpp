#include "lib/io/text/blocks.hpp"

#include <atomic>
#include <mutex>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

// The first start of a line from `offset` on, or `most` if that comes sooner.
Index line_start(const InputFile& file, Index offset, Index most) {
  for (Index step = 256; offset < most; offset += step, step = std::min(2 * step, kGrain)) {
    const std::string text = file.text(offset - 1, std::min(step + 1, file.size() - offset + 1));
    const Index found = std::find_if(text.begin(), text.end() - 1, ends_line) - text.begin();
    if (found + 1 < std::ssize(text))
      return std::min(most, offset + found + (text[found] == '\r' && text[found + 1] == '\n' ? 1 : 0));
  }
  return most;
}

std::string lines_between(const InputFile& file, Index begin, Index end) {
  std::string text(static_cast<size_t>(end - begin + 1), '\n');
  file.read(begin, std::as_writable_bytes(std::span(text)).first(text.size() - 1));
  if (end == file.size() && end > begin && text[text.size() - 2] == kEndOfDosText) text.erase(text.size() - 2, 1);
  if (text.size() == 1 || ends_line(text[text.size() - 2])) text.pop_back();
  return text;
}

Index line_number(const InputFile& file, Index offset) {
  Index number = 1;
  char before = 0;
  for (Index at = 0; at < offset; at += kGrain) {
    for (const char c : file.text(at, std::min(kGrain, offset - at))) {
      number += c == '\r' || (c == '\n' && before != '\r') ? 1 : 0;
      before = c;
    }
  }
  return number;
}

}  // namespace

void TextBlocks::parse(const Workers& workers, const std::function<void(Index, std::string_view)>& parse) const {
  std::mutex mutex;
  std::atomic<Index> flaw_offset = INT64_MAX;
  std::string message;
  workers.for_ranges(file_.size() - start_, block_bytes_, [&](Index from, Index to) {
    if (start_ + from > flaw_offset) return;
    const Index begin = from == 0 ? start_ : line_start(file_, start_ + from, start_ + to);
    const std::string text =
        begin == start_ + to ? "" : lines_between(file_, begin, line_start(file_, start_ + to, file_.size()));
    try {
      parse(from / block_bytes_, text);
    } catch (const Flaw& flaw) {
      const std::scoped_lock lock(mutex);
      if (begin > flaw_offset) return;
      flaw_offset = begin + (flaw.place - text.data());
      message = flaw.message;
    }
  });
  if (!message.empty()) fail(ErrorKind::kFile, "{}, line {}{}", file_.name(), line_number(file_, flaw_offset), message);
}

void require_whole_last_number(const InputFile& file) {
  constexpr size_t kFewestBefore = 8;
  const Index count = std::min(file.size(), kGrain);
  const std::string tail = file.text(file.size() - count, count);
  if (tail.back() <= ' ' || tail.back() == '"') return;
  std::vector<size_t> fractions;  // for each line, the length of its last number from the point on
  Lines lines(tail);
  for (std::string_view line; lines.next(line);) {
    const std::string_view last = line.substr(line.find_last_of(" \t,;|") + 1);
    const size_t length = last.size() - std::min(last.find('.'), last.size());
    if (!lines.rest().empty() && (!to_real(last) || (!fractions.empty() && length != fractions.back())))
      fractions.clear();
    fractions.push_back(length);
  }
  // A few lines may be headings, or cut by the start of the tail.
  if (fractions.size() > kFewestBefore && std::ssize(fractions) > lines.number() / 2 &&
      fractions.back() < fractions[1] && fractions[1] > 2)
    file.reject(
        "seems to be cut short: its last number is shorter than the others, and has no line end. If it is whole, add "
        "one.");
}

std::string first_lines(const InputFile& file, Index bytes) {
  return lines_between(file, 0, line_start(file, bytes, file.size()));
}

}  // namespace gpukit::io
