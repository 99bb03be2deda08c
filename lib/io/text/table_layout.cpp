#include "lib/io/text/table_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "lib/core/text.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kRowsSurveyed = 200;

struct Row {
  Cells cells;
  std::string_view line;
  Index number = 0;
  Index comments_before = 0;

  [[nodiscard]] std::string_view at(size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

bool is_whole(std::string_view cell) { return to_index(cell).has_value(); }

class Survey {
 public:
  Survey(std::string_view text, const TableSettings& given) : text_(text), given_(given) {
    layout_.separator = given.separator ? *given.separator : guess_separator(text);
  }

  std::optional<TableLayout> run(bool whole) {
    if (!collect_rows() || (!whole && rows_.size() < 2 && text_.size() < size_t{64} << 20)) return std::nullopt;
    layout_.start = rows_[0].line.data() - text_.data();
    layout_.first_line = rows_[0].number;
    layout_.comment_lines = rows_[0].comments_before;
    if (heading_lines_ > 0 && !given_.skipped_lines)
      note(fmt::format("skipped {} line(s) of heading.", heading_lines_));
    given_.columns.empty() ? choose_columns() : take_columns();
    StyleEvidence evidence(layout_.separator);
    for_numbers([&](const Row& /*row*/, size_t /*column*/, std::string_view cell) { evidence.add(cell); });
    layout_.style = evidence.style();
    if (given_.mark) layout_.style = {*given_.mark, true, layout_.style.spaced};
    if (!given_.skipped_lines) doubt_header();
    if (!given_.separator) doubt_commas();
    if (!given_.mark) doubt_points();
    return layout_;
  }

 private:
  void note(std::string text) { layout_.notes.push_back(std::move(text)); }

  [[nodiscard]] bool numeric(std::string_view cell) const { return is_number(cell, layout_.separator); }
  [[nodiscard]] bool worded(std::string_view cell) const { return !cell.empty() && !numeric(cell); }
  [[nodiscard]] bool has_number(const Row& row) const {
    return std::ranges::any_of(row.cells, [&](std::string_view cell) { return numeric(cell); });
  }

  template <class Function>
  void for_numbers(const Function& function) const {
    for (const Row& row : rows_) {
      for (size_t c = 0; c < std::min(row.cells.size(), layout_.least_cells); ++c) {
        if (layout_.numeric[c]) function(row, c, row.cells[c]);
      }
    }
  }

  // Leaves the first rows of data in rows_. The last row with a number shows what data looks like.
  bool collect_rows() {
    Lines lines(text_);
    Index comments = 0;
    size_t numbered = 0;
    Row model;
    for (Row row; numbered < 2 * kRowsSurveyed && lines.next(row.line);) {
      if (lines.number() <= given_.skipped_lines.value_or(0)) continue;
      split_cells(row.line, layout_.separator, row.cells);
      row.number = lines.number();
      row.comments_before = comments += is_comment(row.line) ? 1 : 0;
      if (row.cells.empty()) continue;
      rows_.push_back(row);
      if (!has_number(row)) continue;
      model = row;
      ++numbered;
    }
    if (numbered == 0) return false;
    for (; !given_.skipped_lines && is_heading(heading_lines_, model); ++heading_lines_)
      header_ = rows_[heading_lines_];
    rows_.erase(rows_.begin(), rows_.begin() + static_cast<Index>(heading_lines_));
    rows_.resize(std::min(rows_.size(), kRowsSurveyed));
    return true;
  }

  // A line that could be a row of data with a mistake or a gap in it is no heading.
  [[nodiscard]] bool is_heading(size_t index, const Row& model) const {
    const Row& row = rows_[index];
    if (row.number == model.number) return false;
    const size_t width = model.cells.size();
    // pandas leaves its index column without a name, and counts its rows from 0.
    if (row.cells[0].empty() && row.cells.size() == width && header_.cells.size() != width &&
        (worded(model.cells[0]) || rows_[index + 1].cells[0] == "0"))
      return true;
    const bool labelled = worded(model.cells[0]);
    const auto values = std::span(row.cells).subspan(labelled ? 1 : 0);
    if (std::ranges::any_of(values, marks_missing_value) &&
        std::ranges::all_of(values, [&](std::string_view cell) { return !worded(cell) || marks_missing_value(cell); }))
      return false;
    const bool under_header = header_.cells.size() >= width && width > 1;
    if (!has_number(row))
      return !(labelled && under_header && row.cells.size() < width && trim(row.line).ends_with(layout_.separator));
    if (!worded(row.cells[0])) return !has_number(rows_[index + 1]) && std::ranges::any_of(row.cells, is_label);
    if (labelled) return row.cells.size() != width && !under_header;
    return row.cells.size() != width || worded(rows_[index + 1].cells[0]);
  }

  // Whether every surveyed cell of a column that is not empty passes the test.
  template <class Test>
  [[nodiscard]] bool all_in(size_t column, const Test& test) const {
    return std::ranges::all_of(rows_, [&](const Row& row) { return row.at(column).empty() || test(row.at(column)); });
  }

  [[nodiscard]] bool holds_labels(size_t column) const {
    return (rows_.size() > 1 || heading_lines_ > 0) &&
           all_in(column, [&](std::string_view cell) { return !numeric(cell); }) &&
           std::ranges::any_of(rows_, [column](const Row& row) { return is_label(row.at(column)); });
  }

  // As pandas writes it, or R, which leaves the header one name short.
  [[nodiscard]] bool has_index(size_t width) const {
    if (header_.cells.size() == width) return header_.cells[0].empty();
    return header_.cells.size() + 1 == width && header_.line.starts_with('"') && rows_[0].line.starts_with('"') &&
           !rows_[0].line.ends_with('"');
  }

  void choose_columns() {
    const size_t width = rows_[0].cells.size();
    const size_t named = layout_.separator == ' ' ? 0 : header_.cells.size();
    std::vector<std::string> left_out;
    for (size_t c = 0; c < std::max(width, named); ++c) {
      const bool empty = all_in(c, [](std::string_view) { return false; });
      const bool labels = holds_labels(c);
      const bool margin = empty && (c >= width || layout_.least_cells == 0);
      const bool index = c == 0 && !labels && !margin && has_index(width);
      layout_.numeric.push_back(!labels && !margin && !index);
      layout_.vacant.push_back(margin);
      if (layout_.numeric[c]) layout_.least_cells = c + 1;
      if (index) note("skipped the first column, an unnamed index.");
      if (layout_.numeric[c] || index || left_out.size() >= 20) continue;
      const std::string name = c < named && !header_.at(c).empty() ? " '" + excerpt(header_.at(c)) + "'" : "";
      left_out.push_back(fmt::format("{}{} ({})", c + 1, name, labels ? "text" : "no values"));
    }
    if (layout_.least_cells == 0) {
      layout_.numeric.assign(width, true);
      layout_.vacant.assign(width, false);
      layout_.least_cells = width;
    } else if (!left_out.empty()) {
      note("left out column " + join(left_out, ", ") + ".");
    }
  }

  void take_columns() {
    size_t width = header_.cells.size();
    for (const Row& row : rows_) width = std::max(width, row.cells.size());
    layout_.least_cells = static_cast<size_t>(std::ranges::max(given_.columns));
    if (layout_.least_cells > width ||
        std::ranges::adjacent_find(given_.columns, std::greater_equal()) != given_.columns.end())
      refuse("--columns must rise, and the table has only {}.", width);
    layout_.numeric.assign(width, false);
    layout_.vacant.assign(width, false);
    for (const Index column : given_.columns) layout_.numeric[column - 1] = true;
  }

  void doubt_header() {
    bool counting = rows_[0].cells.size() > 1;
    for (size_t c = 0; c < rows_[0].cells.size(); ++c) counting &= rows_[0].cells[c] == std::to_string(c);
    bool fractions = false;
    for_numbers([&](const Row& /*row*/, size_t /*column*/, std::string_view cell) { fractions |= !is_whole(cell); });
    if (heading_lines_ == 0 && (worded(rows_[0].cells[0]) || (counting && fractions)))
      note(fmt::format("line {0} was read as data. If it is a header, add --skip-lines {0}.", layout_.first_line));
  }

  // 1,5 is two cells, or one.
  void doubt_commas() {
    const auto one_number = [](const Row& row) { return read_cell(trim(row.line), {','}).has_value(); };
    if (layout_.separator != ',' || layout_.numeric.size() != 2 || !std::ranges::all_of(rows_, one_number)) return;
    const auto odd = std::ranges::find_if(rows_, [](const Row& row) {
      return !is_whole(row.at(1)) || (row.at(1).size() > 1 && row.at(1)[0] == '0') || row.at(0) == "-0";
    });
    if (odd != rows_.end() && (header_.cells.size() != 2 || odd->at(0) == "0") && odd->cells.size() == 2) {
      layout_.ambiguity = fmt::format(
          ", line {}, column 1: '{}' may be one number or two. Add --separator semicolon for one, or "
          "--separator comma for two.",
          odd->number, excerpt(odd->line));
    } else if (header_.cells.size() == 1) {
      note("read as two columns. If its commas are decimal commas, add --separator semicolon.");
    }
  }

  // Between semicolons, 1.234 may well be a thousand and more.
  void doubt_points() {
    if (layout_.separator != ';' || layout_.style != NumberStyle{'.', false, true}) return;
    bool decimal = false;
    std::string place;
    std::vector<int> forms(layout_.least_cells);  // a bit for numbers with a point, and one for those without
    for_numbers([&](const Row& row, size_t column, std::string_view cell) {
      const bool point = cell.find('.') != std::string_view::npos;
      decimal |= point && !read_cell(cell, {',', true});
      forms[column] |= point ? 1 : 2;
      if (point && place.empty())
        place = fmt::format("line {}, column {}: '{}'", row.number, column + 1, excerpt(cell));
    });
    if (decimal || place.empty()) return;
    if (std::ranges::count(forms, 3) > 0) {
      layout_.ambiguity = fmt::format(
          ", {} may hold a decimal point or a thousands separator. Add --decimal point or --decimal comma.", place);
    } else {
      note(place + " was read with a decimal point. If points part thousands, add --decimal comma.");
    }
  }

  std::string_view text_;
  const TableSettings& given_;
  TableLayout layout_;
  size_t heading_lines_ = 0;
  Row header_;  // the last line of the heading
  std::vector<Row> rows_;
};

}  // namespace

std::optional<TableLayout> survey_table(std::string_view text, bool whole, const TableSettings& given) {
  return Survey(text, given).run(whole);
}

}  // namespace gpukit::io
