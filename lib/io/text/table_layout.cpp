#include "lib/io/text/table_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

#include "lib/core/text.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kRowsSurveyed = 200;
constexpr std::array kSeparators{',', '\t', ';', '|', ' '};

// A cell that still holds a separator counts heavily against the one that made it.
Index score(std::string_view line, char separator, Index& numbers) {
  Cells cells;
  split_cells(line.substr(0, 4096), separator, cells);
  Index total = 0;
  for (const std::string_view cell : cells) {
    const bool number = is_number(cell, separator);
    numbers += number ? 1 : 0;
    total += number ? 1 : cell.empty() ? 0 : cell.find_first_of("\t;|") == std::string_view::npos ? -1 : -4;
  }
  // Between tabs, 6 000 is one number.
  if (separator == ' ' && trim(line).find('\t') != std::string_view::npos) {
    split_cells(line.substr(0, 4096), '\t', cells);
    if (std::ranges::all_of(cells, [](std::string_view cell) { return is_number(cell, '\t'); }))
      return std::ssize(cells);
  }
  return total;
}

// The separator under which the last lines hold the most numbers. Titles and headers must not vote, so a line that
// starts with a letter does only where the very last one does too.
char guess_separator(std::string_view text) {
  const auto worded = [](std::string_view line) {
    line.remove_prefix(line.find_first_not_of(" \t\",;|(+-."));
    return (line[0] < '0' || line[0] > '9') && !to_real(line.substr(0, 3));
  };
  std::deque<std::string_view> last;
  Lines lines(text);
  for (std::string_view line; lines.next(line);) {
    if (line.find_first_not_of(" \t\",;|(+-.") != std::string_view::npos && !is_comment(line)) last.push_back(line);
    if (last.size() > kRowsSurveyed) last.pop_front();
  }
  std::array<Index, kSeparators.size()> totals{};
  for (const std::string_view line : last) {
    if (worded(line) && !worded(last.back())) continue;
    Index numbers = 0;
    std::array<Index, kSeparators.size()> scores{};
    for (size_t i = 0; i < scores.size(); ++i) scores.at(i) = score(line, kSeparators.at(i), numbers);
    for (size_t i = 0; numbers > 0 && i < scores.size(); ++i) totals.at(i) += scores.at(i);
  }
  return kSeparators.at(std::ranges::max_element(totals) - totals.begin());
}

bool counts_from_zero(const Cells& cells, size_t first) {
  for (size_t i = first; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return true;
}

class Survey {
 public:
  Survey(std::string_view text, char separator) : text_(text), lines_(text), layout_{separator} {}

  std::optional<TableLayout> run(bool whole) {
    if (!skip_heading(whole)) return std::nullopt;
    for (Row row; rows_.size() < kRowsSurveyed && next_row(row);) rows_.push_back(row);
    layout_.start = rows_[0].start;
    layout_.first_line = rows_[0].number;
    layout_.comment_lines = rows_[0].comments_before;
    if (heading_lines_ > 0) note(fmt::format("skipped {} line(s) of heading.", heading_lines_));
    choose_columns();
    StyleEvidence evidence(layout_.separator);
    for (const Row& row : rows_) {
      for (size_t c = 0; c < std::min(row.cells.size(), layout_.least_cells); ++c) {
        if (layout_.numeric[c]) evidence.add(row.cells[c]);
      }
    }
    layout_.style = evidence.style();
    mention_doubts();
    return layout_;
  }

 private:
  struct Row {
    Cells cells;
    Index start = 0;
    Index number = 0;
    Index comments_before = 0;
  };

  void note(std::string text) { layout_.notes.push_back(std::move(text)); }

  [[nodiscard]] bool has_number(const Cells& cells) const {
    return std::ranges::any_of(cells, [&](std::string_view cell) { return is_number(cell, layout_.separator); });
  }

  bool next_row(Row& row) {
    for (std::string_view line; lines_.next(line);) {
      split_cells(line, layout_.separator, row.cells);
      comments_ += is_comment(line) ? 1 : 0;
      row.start = line.data() - text_.data();
      row.number = lines_.number();
      row.comments_before = comments_;
      if (!row.cells.empty()) return true;
    }
    return false;
  }

  // Leaves the first one or two rows of data in rows_.
  bool skip_heading(bool whole) {
    Row row;
    for (bool more = next_row(row); more; ++heading_lines_) {
      Row following;
      more = next_row(following);
      if (!more && !whole && text_.size() < size_t{64} << 20) return false;
      if (is_data(row.cells, more ? &following.cells : nullptr)) {
        rows_.push_back(row);
        if (more) rows_.push_back(following);
        return true;
      }
      header_ = row.cells;
      row = following;
    }
    return false;
  }

  // A line that mixes words and numbers in a row's width could be data with a mistake in it, so it is no heading.
  [[nodiscard]] bool is_data(const Cells& cells, const Cells* following) const {
    const bool same_width = following != nullptr && following->size() == cells.size();
    // pandas leaves the index column's name empty, and numbers the other columns if they have no names.
    if (same_width && cells[0].empty() && !(*following)[0].empty() && counts_from_zero(cells, 1)) return false;
    if (std::ranges::any_of(cells, marks_missing_value) && std::ranges::all_of(cells, [&](std::string_view cell) {
          return is_number(cell, layout_.separator) || marks_missing_value(cell);
        }))
      return true;
    if (!has_number(cells)) return false;
    const bool worded = !cells[0].empty() && !is_number(cells[0], layout_.separator);
    if (following == nullptr) return true;
    if (!worded) return has_number(*following) || std::ranges::none_of(cells, is_label);
    if (same_width) return has_number(*following);
    // Rows that start with a label differ in width only by a last cell that is empty; the header says so.
    return has_number(*following) && header_.size() >= std::max(cells.size(), following->size()) && cells.size() > 1;
  }

  // Whether every surveyed cell of a column that is not empty passes the test.
  template <class Test>
  [[nodiscard]] bool all_in(size_t column, const Test& test) const {
    return std::ranges::all_of(rows_, [&](const Row& row) {
      return column >= row.cells.size() || row.cells[column].empty() || test(row.cells[column]);
    });
  }

  void choose_columns() {
    const size_t width = rows_[0].cells.size();
    const size_t named = layout_.separator == ' ' ? 0 : header_.size();
    const auto empty = [&](size_t column) { return all_in(column, [](std::string_view) { return false; }); };
    const auto label = [&](std::string_view cell) { return is_label(cell) && !is_number(cell, layout_.separator); };
    std::vector<bool>& numeric = layout_.numeric;
    std::vector<std::string> left_out;
    for (size_t c = 0; c < std::max(width, named); ++c) {
      const bool labels = !empty(c) && (rows_.size() > 1 || heading_lines_ > 0) && all_in(c, label);
      const bool margin = c < width && empty(c) && layout_.least_cells == 0;
      const bool index = c == 0 && !labels && !margin && named == width && header_[0].empty();
      if (c >= width && !labels && !empty(c)) break;  // a ragged row, which is refused when it is read
      numeric.push_back(c < width && !labels && !margin && !index);
      layout_.vacant.push_back(!numeric[c] && empty(c));
      if (numeric[c]) layout_.least_cells = c + 1;
      if (index) note("skipped the first column, an unnamed index.");
      if (numeric[c] || index || left_out.size() >= 20) continue;
      left_out.push_back(fmt::format("{}{} ({})", c + 1,
                                     c < named && !header_[c].empty() ? " '" + excerpt(header_[c]) + "'" : "",
                                     labels ? "text" : "no values"));
    }
    if (layout_.least_cells == 0) {
      numeric.assign(width, true);
      layout_.vacant.assign(width, false);
      layout_.least_cells = width;
    } else if (!left_out.empty()) {
      note("left out column " + join(left_out, ", ") + ".");
    }
  }

  void mention_doubts() {
    const Cells& first = rows_[0].cells;
    const auto whole_numbers = [&](size_t column) {
      return all_in(column, [](std::string_view cell) { return to_index(cell).has_value(); });
    };
    bool fractions = false;
    for (size_t c = 0; c < first.size(); ++c) fractions |= layout_.numeric[c] && !whole_numbers(c);
    bool first_is_whole = true;
    for (size_t c = 0; c < first.size(); ++c) first_is_whole &= !layout_.numeric[c] || to_index(first[c]).has_value();
    if (heading_lines_ == 0 && fractions && first_is_whole &&
        (!layout_.numeric[0] || (first.size() > 1 && counts_from_zero(first, 0))))
      note(fmt::format("line {} was read as data. If it is a header, remove it.", layout_.first_line));
    if (layout_.separator == ',' && header_.size() == 1 && first.size() == 2 && !fractions)
      note("read as two columns. If its commas are decimal commas, add --separator semicolon.");
  }

  std::string_view text_;
  Lines lines_;
  TableLayout layout_;
  Index comments_ = 0;
  Index heading_lines_ = 0;
  Cells header_;  // the last line of the heading
  std::vector<Row> rows_;
};

}  // namespace

std::optional<TableLayout> survey_table(std::string_view text, bool whole, std::optional<char> separator) {
  return Survey(text, separator ? *separator : guess_separator(text)).run(whole);
}

}  // namespace gpukit::io
