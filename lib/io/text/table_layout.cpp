// The last row that has a number is the model for the rest. docs/formats.md states the rule.
#include "lib/io/text/table_layout.hpp"

#include <algorithm>
#include <span>

#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

struct Row {
  std::string_view line;
  Index number = 0;
  Cells cells;

  [[nodiscard]] std::string_view at(size_t column) const { return column < cells.size() ? cells[column] : ""; }
  [[nodiscard]] bool is_empty() const { return std::ranges::all_of(cells, &std::string_view::empty); }
};

class Survey {
 public:
  Survey(const InputFile& file, const TableSettings& given) : file_(file), given_(given) {}

  std::optional<TableLayout> run(std::string_view text) {
    Lines lines(text);
    for (std::string_view line; lines.next(line);) {
      const bool passed =
          lines.number() < given_.skipped_lines.value_or(0) || (is_comment(line) && !given_.no_comments);
      if (!passed && line.find_first_not_of(line.starts_with("|-") || line.starts_with("| -") || line.starts_with("|:")
                                                ? "|-: "
                                                : " ") != std::string_view::npos)
        rows_.push_back({line, lines.number()});
    }
    if (!choose_separator()) return std::nullopt;
    const size_t first = given_.skipped_lines ? skip_lines() : find_data();
    const std::span data = std::span(rows_).subspan(first);
    if (layout_.names.empty()) layout_.width = data[0].cells.size();
    layout_.start = data[0].line.data() - text.data();
    layout_.first_line = data[0].number;
    for (Lines above(text.substr(0, layout_.start)); above.next(text);)
      layout_.other_lines += trim(text).empty() ? 0 : 1;
    layout_.other_lines -= layout_.names.empty() ? 0 : 1;
    choose_style(data);
    return layout_;
  }

 private:
  [[noreturn]] void reject(const Row& row, std::string_view doubt) const {
    fail(ErrorKind::kFile, "{}, line {}: '{}' {}", file_.name(), row.number, excerpt(row.line), doubt);
  }
  [[noreturn]] void reject_as_header(const Row& row) const {
    reject(row, fmt::format(
                    "may be a header or a row of data. Add --skip-lines {} for a header, or --skip-lines {} for data.",
                    row.number, row.number - 1));
  }

  [[nodiscard]] bool numeric(std::string_view cell) const { return is_number(cell, layout_.separator); }
  [[nodiscard]] bool is_text(std::string_view cell) const { return !is_missing(cell) && !numeric(cell); }

  // How many of a row's cells pass the test, in the columns where the model has numbers.
  template <class Test>
  [[nodiscard]] Index count(const Row& row, Test test) const {
    Index found = 0;
    for (size_t c = 0; c < layout_.numeric.size(); ++c) found += layout_.numeric[c] && (this->*test)(row.at(c)) ? 1 : 0;
    return found;
  }

  // The separator that gives the most lines as many cells as the model has. Spaces count only where nothing else does.
  bool choose_separator() {
    std::pair<Index, char> best{0, 0};
    for (const char separator : given_.separator ? std::string{*given_.separator} : "\t;|, ") {
      if (separator == ' ' && best.first > 0) break;
      if (!split_rows(separator)) continue;
      const auto is_alike = [&](const Row& row) { return row.cells.size() == model_->cells.size(); };
      const Index alike = std::ranges::count_if(rows_, is_alike);
      // A cell such as "1 2" shows that spaces part the numbers, unless a header agrees with this separator.
      const bool spaces_too = std::ranges::any_of(model_->cells, [&](std::string_view cell) {
        return is_text(cell) && cell.find(' ') != std::string_view::npos &&
               cell.find_first_not_of("0123456789.,+-eE ") == std::string_view::npos;
      });
      const bool headed = std::ranges::any_of(
          rows_, [&](const Row& row) { return is_alike(row) && std::ranges::all_of(row.cells, is_label); });
      if (alike > best.first && (!spaces_too || headed || given_.separator)) best = {alike, separator};
    }
    return best.first > 0 && split_rows(best.second);
  }

  // False unless a row in the later half has a number. So a title's numbers do not count.
  bool split_rows(char separator) {
    layout_.separator = separator;
    model_ = nullptr;
    Index later = 0;  // rows with something in them, after the model
    for (Row& row : rows_) {
      split_cells(row.line, separator, row.cells);
      const bool parted = row.cells.size() > 1 || separator == ' ' || given_.separator;
      if (parted && std::ranges::any_of(row.cells, [&](auto cell) { return numeric(cell); })) model_ = &row;
      later = model_ == &row
                  ? 0
                  : later + (model_ != nullptr && row.cells.size() != model_->cells.size() && !row.is_empty() ? 1 : 0);
    }
    if (model_ == nullptr || (separator != ' ' && later > model_ - rows_.data() + 1) ||
        model_->number <= given_.skipped_lines.value_or(0))
      return false;
    layout_.numeric.clear();
    for (const std::string_view cell : model_->cells) layout_.numeric.push_back(numeric(cell));
    return true;
  }

  size_t skip_lines() {
    if (rows_[0].number > *given_.skipped_lines) return 0;
    take_names(rows_[0], 1);
    return 1;
  }

  // The data begin with the first row that has a number, and no text where the model has numbers.
  size_t find_data() {
    const auto is_data = [&](const Row& row) {
      return count(row, &Survey::is_text) == 0 &&
             std::ranges::any_of(row.cells, [&](auto cell) { return numeric(cell); }) &&
             (row.cells.size() == model_->cells.size() || !is_text(row.cells[0]));
    };
    const auto first = static_cast<size_t>(std::ranges::find_if(rows_, is_data) - rows_.begin());
    size_t after = first;  // the heading's last line
    while (after > 0 && count(rows_[after - 1], &Survey::is_text) == 0) --after;
    if (after > 0 && read_heading(after - 1)) return after;
    if (after == first && first + 1 < rows_.size() && is_numeric_header(first)) return first + 1;
    // With no header, a row of gaps is data; one with a label could be a title too.
    for (size_t i = after; i < first; ++i) {
      if (rows_[i].cells.size() != model_->cells.size() || (after > 0 && rows_[i].is_empty())) continue;
      if (std::ranges::all_of(rows_[i].cells, is_missing)) return i;
      reject_as_header(rows_[i]);
    }
    return first;
  }

  // Returns whether the heading ends in a header, and not in a title.
  bool read_heading(size_t last) {
    const Row& row = rows_[last];
    const size_t width = model_->cells.size();
    const Index numbers = std::count(layout_.numeric.begin(), layout_.numeric.end(), true);
    if (std::ranges::none_of(row.cells, is_label) ||
        (count(row, &Survey::numeric) > 0 && (row.cells.size() == width || numeric(row.cells[0]))))
      reject_as_header(row);
    // R leaves the column of row names without a name, so its header is one short.
    const Row& next = rows_[last + 1];
    if (row.cells.size() + 1 == width && next.cells.size() == width) {
      if (width == 2 && layout_.separator == ',' && !given_.separator && read_cell(trim(model_->line), {','}))
        reject(next,
               "may hold a decimal comma. Add --separator semicolon for one column, or --separator comma for two.");
      if (row.line.starts_with('"') && next.line.starts_with('"') && !next.line.ends_with('"')) {
        layout_.indexed = true;
        return take_names(row, last + 1, 1);
      }
      if (counts_rows(last + 1) && given_.columns.empty() && (width > 2 || layout_.separator == '\t'))
        reject(row, fmt::format(
                        "has one name fewer than there are columns. If the first numbers the rows, add --columns 2-{}.",
                        width));
    }
    const Row* const above = last > 0 && rows_[last - 1].number + 1 == row.number ? &rows_[last - 1] : nullptr;
    const auto names_all = [&](const Row& line) {
      return line.cells.size() == width &&
             count(line, &Survey::is_text) + (line.cells[0].empty() && layout_.numeric[0] ? 1 : 0) == numbers;
    };
    if (above != nullptr && names_all(*above)) {  // a line of units, or a row of data with text in it
      const bool units =
          std::ranges::any_of(row.cells, [](auto cell) { return cell.starts_with('(') || cell.starts_with('['); });
      if (!units && count(row, &Survey::is_text) < 2) reject_as_header(row);
      layout_.indexed = above->cells[0].empty() && layout_.numeric[0];
      if (units) take_names(*above, last + 1);
      return true;
    }
    layout_.indexed = row.cells.size() == width && row.cells[0].empty() && layout_.numeric[0] && numbers > 1;
    return (names_all(row) || row.cells.size() > width) && take_names(row, last + 1);
  }

  [[nodiscard]] bool counts_rows(size_t first) const {
    const Index start = to_index(rows_[first].at(0)).value_or(-1);
    return (start == 0 || start == 1) && (first + 1 == rows_.size() || to_index(rows_[first + 1].at(0)) == start + 1);
  }

  // Names that are numbers give themselves away by quotes, or by an empty corner. Otherwise they can only be suspected.
  bool is_numeric_header(size_t first) {
    const Row& row = rows_[first];
    const std::span below = std::span(rows_).subspan(first + 1);
    const bool corner = row.cells[0].empty() && row.cells.size() > 1 &&
                        (is_text(model_->cells[0]) || (counts_rows(first + 1) && below[0].at(0) == "0"));
    const auto quotes = [](const Row& line) { return static_cast<size_t>(std::ranges::count(line.line, '"')); };
    const bool quoted = quotes(row) >= 2 * row.cells.size() && quotes(*model_) == 0;
    const auto rising = [&](const Row& line) {
      std::vector<Index> values;
      for (size_t c = 0; c < layout_.numeric.size(); ++c) {
        if (!layout_.numeric[c] || (c == 0 && row.cells[0].empty())) continue;
        const auto value = line.at(c).starts_with('+') ? std::nullopt : to_index(line.at(c));
        if (!value || (!values.empty() && *value <= values.back())) return std::vector<Index>();
        values.push_back(*value);
      }
      return values;
    };
    const std::vector<Index> names = rising(row);
    const bool counting = !names.empty() && names[0] == 0 && names.back() + 1 == std::ssize(names);
    if (corner || quoted) {
      layout_.indexed = corner && layout_.numeric[0];
      if (!counting) take_names(row, first + 1);  // pandas counts the columns that have no names
      return true;
    }
    if (names.empty() || (layout_.separator == ' ' && row.cells.size() > 1)) return false;
    const bool fractions = std::ranges::none_of(
        below, [&](const Row& line) { return count(line, &Survey::is_whole) > (row.cells[0].empty() ? 1 : 0); });
    const bool years = names.size() > 1 && names[0] >= 1800 && names.back() <= 2200 &&
                       std::abs(to_real(below[0].at(row.cells.size() - 1)).value_or(0) - 2000) > 200;
    const bool labelled = is_text(row.cells[0]) && names.size() > 1;
    if (years || (counting && names.size() > 2 && rising(below[0]).empty()) ||
        (fractions && (counting || labelled || names.size() > 2)))
      reject_as_header(row);
    return false;
  }

  [[nodiscard]] bool is_whole(std::string_view cell) const { return to_index(cell).has_value(); }

  // False if no row of data has as many cells as the header, with so many `unnamed` columns before it.
  bool take_names(const Row& header, size_t first, size_t unnamed = 0) {
    const size_t width = header.cells.size() + unnamed;
    if (std::none_of(rows_.begin() + static_cast<Index>(first), rows_.end(),
                     [&](const Row& row) { return row.cells.size() == width; }))
      return false;
    layout_.width = width;
    layout_.names.resize(unnamed);
    std::ranges::transform(header.cells, std::back_inserter(layout_.names), text_of);
    return true;
  }

  void choose_style(std::span<const Row> data) {
    NumberStyle& style = layout_.style = {given_.mark.value_or('.'), given_.mark.has_value(),
                                          layout_.separator != ',' && layout_.separator != ' '};
    // A header shows that commas part the columns, unless a space follows its comma, as in a title.
    const bool headed = !layout_.names.empty() && std::prev(data.data())->line.find(", ") == std::string_view::npos;
    for (const Row& row : data) {
      for (size_t c = 0; c < layout_.numeric.size(); ++c) {
        if (layout_.numeric[c]) style.learn_from(row.at(c), layout_.separator);
        layout_.sure_of_points |= layout_.numeric[c] && has_sure_point(row.at(c));
      }
      // 1,05 is no pair of whole numbers, and 1,5 above a lone 2 may be a row that is too long.
      const bool odd =
          row.cells.size() == 1
              ? row.line.find(',') != std::string_view::npos && row.line.find('"') == std::string_view::npos
              : !is_whole(row.at(1)) || (row.at(1).size() > 1 && row.at(1)[0] == '0') || row.at(0) == "-0";
      if (odd && !given_.separator && (layout_.width == 1 ? !given_.mark : layout_.separator == ',' && !headed) &&
          std::ranges::all_of(data, [](const Row& each) { return read_cell(trim(each.line), {','}).has_value(); }))
        reject(row, "may be one number or two. Add --separator semicolon for one, or --separator comma for two.");
    }
  }

  const InputFile& file_;
  const TableSettings& given_;
  TableLayout layout_;
  std::vector<Row> rows_;  // the lines that are neither blank nor comments
  const Row* model_ = nullptr;
};

}  // namespace

std::optional<TableLayout> survey_table(std::string_view text, const InputFile& file, const TableSettings& given) {
  return Survey(file, given).run(text);
}

}  // namespace gpukit::io
