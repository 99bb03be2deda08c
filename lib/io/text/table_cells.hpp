// Reads every cell of a table, block by block on all threads, and notes what kinds of cell each column has.
#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "lib/io/codecs.hpp"
#include "lib/io/text/blocks.hpp"
#include "lib/io/text/lines.hpp"
#include "lib/io/text/table_layout.hpp"

namespace gpukit::io {

class TableCells {
 protected:
  static constexpr Index kBlockBytes = Index{512} << 10;

  // What a column's cells are, a bit for each kind.
  static constexpr int kNumber = 1;
  static constexpr int kGap = 2;
  static constexpr int kLabel = 4;
  static constexpr int kOther = 8;     // such as a number with a unit
  static constexpr int kRounded = 16;  // an integer that float64 cannot hold
  static constexpr int kAbsent = 32;   // the row ends before it

  // One block's rows, with a value for every cell.
  struct Block {
    std::vector<double> real;
    std::vector<double> imaginary;  // as far as the last complex cell
    std::vector<std::uint8_t> kinds;
    std::vector<Index> empty_rows;  // those with nothing but separators
    bool blank_line = false;        // one stands between two rows
    bool ends_blank = false;
    Index comments = 0;
    bool commented_row = false;  // a comment looks like a row
  };

  TableCells(const InputFile& file, const Reading& reading)
      : file_(file),
        reading_(reading),
        given_(reading.settings.table),
        layout_(survey()),
        text_(file, layout_.start, kBlockBytes) {}

  [[nodiscard]] TableLayout survey() const {
    for (Index bytes = kGrain / 4; bytes <= kGrain << 10; bytes *= 4) {
      const std::string text = first_lines(file_, bytes);
      const bool whole = std::max(bytes, std::ssize(text)) >= file_.size();
      // A long heading, or long rows, need more.
      if (!whole && std::ranges::count_if(text, ends_line) < 200 && bytes < kGrain << 6) continue;
      if (const auto layout = survey_table(text, file_, given_)) return *layout;
      if (whole) break;
    }
    file_.reject("is text, but holds no table of numbers. If its rows start with # or %, add --no-comments.");
  }

  void read_blocks() {
    blocks_.assign(static_cast<size_t>(text_.count()), {});
    std::atomic<size_t> values = 0;
    text_.parse(reading_.host.workers, [&](Index number, std::string_view text) {
      Block block{.kinds = std::vector<std::uint8_t>(layout_.width)};
      Cells cells;
      for (const char* at = text.begin(); at != text.end();
           at += at[0] == '\r' && at + 1 != text.end() && at[1] == '\n' ? 2 : 1) {
        if (read_plain_row(at, text.end(), block)) continue;
        const char* const begin = std::exchange(at, std::find_if(at, text.end(), ends_line));
        read_row({begin, at}, cells, block);
      }
      block.real.shrink_to_fit();
      file_.admit(static_cast<double>(values += block.real.size() + block.imaginary.size()) * sizeof(double));
      blocks_[number] = std::move(block);
    });
    kinds_.assign(layout_.width, 0);
    for (const Block& block : blocks_) std::ranges::transform(block.kinds, kinds_, kinds_.begin(), std::bit_or());
  }

  // The quick way, for a row of bare numbers. If it is one, `line` moves to its end.
  bool read_plain_row(const char*& line, const char* end, Block& block) const {
    const char separator = layout_.separator;
    const fast_float::parse_options options(fast_float::chars_format::general, layout_.style.mark);
    const size_t before = block.real.size();
    const char* at = line;
    const auto skip_blanks = [&] {
      while (*at == ' ' || (*at == '\t' && separator == ' ')) ++at;
    };
    for (size_t column = 1; separator != layout_.style.mark && !integers_; ++column) {
      skip_blanks();
      const char* const begin =
          std::exchange(at, fast_float::from_chars_advanced(at, end, block.real.emplace_back(), options).ptr);
      if (at == begin || (std::abs(block.real.back()) >= 0x1p53 && is_rounded({begin, at}))) break;
      const bool parted = is_blank(*at);
      skip_blanks();
      if (column == layout_.width && ends_line(*at)) {
        for (std::uint8_t& kind : block.kinds) kind |= kNumber;
        block.blank_line |= std::exchange(block.ends_blank, false);
        line = at;
        return true;
      }
      if (column == layout_.width || (separator == ' ' ? !parted : *at++ != separator)) break;
    }
    block.real.resize(before);
    return false;
  }

  void read_row(std::string_view line, Cells& cells, Block& block) const {
    const bool remark = split_cells(line, layout_.separator, cells);
    const bool comment = is_comment(line) && !given_.no_comments;
    block.comments += remark || comment ? 1 : 0;
    block.commented_row |= comment && looks_like_row(cells);
    const bool empty = std::ranges::all_of(cells, &std::string_view::empty) && line.find('"') == std::string_view::npos;
    if (comment || (empty && cells.size() < 2 && !(layout_.width == 1 && given_.keeps_empty_rows == true))) {
      block.ends_blank |= !comment;
      return;
    }
    block.blank_line |= std::exchange(block.ends_blank, false);
    if (!cells.empty() && cells.back().starts_with('"') && std::ranges::count(line, '"') % 2 == 1)
      throw Flaw{line.begin(), fmt::format(", column {}: a quote opens, but does not close.", cells.size())};
    while (cells.size() > layout_.width && cells.back().empty()) cells.pop_back();
    if (cells.size() > layout_.width) {
      throw Flaw{line.begin(),
                 fmt::format(", column {}: this row has more cells than line {}. Leave a heading out with "
                             "--skip-lines, or give the --separator.",
                             layout_.width + 1, layout_.first_line)};
    }
    if (empty) block.empty_rows.push_back(std::ssize(block.real) / static_cast<Index>(layout_.width));
    for (size_t c = 0; c < layout_.width; ++c) {
      const auto cell = c < cells.size() ? read_cell(cells[c], layout_.style) : std::nullopt;
      if (!empty) block.kinds[c] |= c >= cells.size() ? kAbsent : kind_of(cells[c], cell);
      if (cell && cell->complex) {
        block.imaginary.resize(block.real.size());
        block.imaginary.push_back(cell->value.im);
      }
      block.real.push_back(!cell       ? NAN
                           : integers_ ? std::bit_cast<double>(to_integer(cells[c]).value_or(0))
                                       : cell->value.re);
    }
  }

  // A row whose label starts as a comment does cannot be told from one that was commented out.
  [[nodiscard]] bool looks_like_row(const Cells& cells) const {
    if (cells.size() != layout_.width || cells.size() < 2 || layout_.numeric[0] || cells[0].size() < 2 ||
        cells[0][1] == ' ')
      return false;
    return std::ranges::any_of(cells, [&](std::string_view cell) { return is_number(cell, layout_.separator); });
  }

  // Of either sign, as its 64 bits.
  static std::optional<std::uint64_t> to_integer(std::string_view cell) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
    return error == std::errc() && end == cell.end() ? value : std::optional<std::uint64_t>(to_index(cell));
  }

  static bool is_rounded(std::string_view cell) {
    const std::uint64_t size = to_integer(cell.substr(cell.starts_with('-') ? 1 : 0)).value_or(0);
    return static_cast<long double>(static_cast<double>(size)) != static_cast<long double>(size);
  }

  [[nodiscard]] std::uint8_t kind_of(std::string_view cell, const std::optional<CellValue>& value) const {
    if (value) return std::abs(value->value.re) >= 0x1p53 && is_rounded(cell) ? kNumber | kRounded : kNumber;
    return is_missing(cell) ? kGap : is_label(cell) ? kLabel : kOther;
  }

  // Goes through the rows again, on one thread. Refuses the first for which `fault` gives a message.
  void for_rows(const std::function<std::string(const Cells&)>& fault, bool comments = false) const {
    text_.parse(reading_.host.workers.with_threads(1), [&](Index /*number*/, std::string_view text) {
      Lines lines(text);
      Cells cells;
      for (std::string_view line; lines.next(line);) {
        split_cells(line, layout_.separator, cells);
        const bool empty = std::ranges::all_of(cells, &std::string_view::empty);
        if (empty || (is_comment(line) && !given_.no_comments) != comments) continue;
        if (const std::string message = fault(cells); !message.empty()) throw Flaw{line.begin(), message};
      }
    });
  }

  const InputFile& file_;
  const Reading& reading_;
  const TableSettings& given_;
  TableLayout layout_;
  TextBlocks text_;
  bool integers_ = false;  // the blocks' values are the bits of integers
  std::vector<Block> blocks_;
  std::vector<std::uint8_t> kinds_;
};

}  // namespace gpukit::io
