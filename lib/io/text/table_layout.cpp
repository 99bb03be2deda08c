// The last row that has a number is the model for the rest. docs/formats.md states the rule.
#include "lib/io/text/table_layout.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "lib/io/text/blocks.hpp"
#include "lib/io/text/lines.hpp"
#include "lib/io/text/table_options.hpp"

namespace gpukit::io {
namespace {

struct Row {
  std::string_view line;
  Index number = 0;
  Cells cells;
  bool has_number = false;
  Index numbers = 0;  // these three count the cells in the model's columns of numbers
  Index integers = 0;
  Index texts = 0;

  [[nodiscard]] std::string_view at(size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

class Survey {
 public:
  Survey(const InputFile& file, const TableSettings& given) : file_(file), given_(given) {}

  std::optional<TableLayout> run(std::string_view text) {
    Lines lines(text);
    for (std::string_view line; lines.next(line);) {
      const bool passed = lines.number() < skipped_ || (is_comment(line) && !given_.no_comments);
      const bool ruled = line.starts_with('|') && contains(line, '-') && holds_only(line, "|-: ");  // in Markdown
      if (!passed && !ruled && !holds_only(line, " ")) rows_.push_back({line, lines.number()});
    }
    if (!choose_separator()) return std::nullopt;
    count_cells();
    const size_t first = given_.skipped_lines ? skip_lines() : find_data();
    const bool named = !layout_.names.empty();
    layout_.width = named ? layout_.names.size() : rows_[first].cells.size();
    layout_.start = rows_[first].line.data() - text.data();
    layout_.heading_lines = rows_[first].number - (named ? 2 : 1);
    layout_.has_commas = contains(text.substr(layout_.start), ',');
    choose_style(first);
    return layout_;
  }

 private:
  [[noreturn]] void reject(const Row& row, std::string_view doubt) const {
    fail(ErrorKind::kFile, "{}, line {}: '{}' {}", file_.name(), row.number, excerpt(row.line), doubt);
  }

  [[noreturn]] void reject_as_header(const Row& row) const {
    reject(row, fmt::format("may be a header or data. Add --skip-lines {} for a header, or --skip-lines {} for data.",
                            row.number, row.number - 1));
  }

  [[noreturn]] void reject_as_one_number(const Row& row) const {
    reject(row, "may be one number or two. Add --separator semicolon for a decimal comma, or --separator comma.");
  }

  [[nodiscard]] bool may_have_decimal_comma(const Row& row) const {
    return !given_.separator && (layout_.separator == ',' || layout_.separator == ' ') &&
           read_cell(trim(row.line), {','});
  }

  [[nodiscard]] bool numeric(std::string_view cell) const { return is_number(cell, layout_.separator); }
  [[nodiscard]] bool is_text(std::string_view cell) const { return !is_missing(cell) && !numeric(cell); }
  [[nodiscard]] bool is_full(const Row& row) const { return row.cells.size() == model_->cells.size(); }

  // The separator that gives the most lines as many cells as the model has. Spaces count only where nothing else does.
  bool choose_separator() {
    if (given_.separator) return split_rows(*given_.separator);
    std::pair<Index, char> best{0, ' '};
    for (const char separator : {'\t', ';', '|', ','}) {
      if (!split_rows(separator)) continue;
      // A cell such as "1 2" shows that spaces part the numbers, unless a header agrees with this separator.
      const auto is_several = [&](std::string_view cell) { return is_text(cell) && holds_several_numbers(cell); };
      const auto is_header = [&](const Row& row) { return is_full(row) && std::ranges::all_of(row.cells, is_label); };
      if (std::ranges::any_of(model_->cells, is_several) && std::ranges::none_of(rows_, is_header)) continue;
      const Index full = std::ranges::count_if(rows_, [&](const Row& row) { return is_full(row); });
      if (full > best.first) best = {full, separator};
    }
    return split_rows(best.second);
  }

  // False unless that gives a model. A title is none, so most rows must not lie below it with another width.
  bool split_rows(char separator) {
    layout_.separator = separator;
    model_ = nullptr;
    for (Row& row : rows_) {
      split_cells(row.line, separator, row.cells);
      row.has_number = std::ranges::any_of(row.cells, [&](std::string_view cell) { return numeric(cell); });
      if (row.has_number && (row.cells.size() > 1 || separator == ' ' || given_.separator)) model_ = &row;
    }
    if (model_ == nullptr || model_->number <= skipped_) return false;
    const Index above = model_ - rows_.data();
    const auto differs = [&](const Row& row) { return !is_full(row) && !are_empty(row.cells); };
    return separator == ' ' || std::count_if(rows_.begin() + above, rows_.end(), differs) <= above + 1;
  }

  void count_cells() {
    for (size_t c = 0; c < model_->cells.size(); ++c) {
      if (!layout_.numeric.emplace_back(numeric(model_->cells[c]))) continue;
      for (Row& row : rows_) {
        row.numbers += numeric(row.at(c)) ? 1 : 0;
        row.integers += to_index(row.at(c)) ? 1 : 0;
        row.texts += is_text(row.at(c)) ? 1 : 0;
      }
    }
  }

  // The last line that is skipped may be the header.
  size_t skip_lines() {
    if (rows_[0].number > skipped_) return 0;
    take_names(0);
    return 1;
  }

  // The data begin with the first row that has a number, and no text where the model has numbers.
  size_t find_data() {
    const auto is_data = [&](const Row& row) {
      return row.has_number && row.texts == 0 && (is_full(row) || !is_text(row.cells[0]));
    };
    const auto first = static_cast<size_t>(std::ranges::find_if(rows_, is_data) - rows_.begin());
    size_t after = first;  // the heading's last line of text
    while (after > 0 && rows_[after - 1].texts == 0) --after;
    if (after > 0 && is_header(after - 1)) return after;
    if (after == first && first + 1 < rows_.size() && is_header_of_numbers(first)) return first + 1;
    // With no header, a row of gaps is data; one with a label could be a title too.
    for (size_t i = after; i < first; ++i) {
      if (!is_full(rows_[i]) || (after > 0 && are_empty(rows_[i].cells))) continue;
      if (std::ranges::all_of(rows_[i].cells, is_missing)) return i;
      reject_as_header(rows_[i]);
    }
    return first;
  }

  // Whether the heading's last line of text is a header or its units, and not a title.
  bool is_header(size_t last) {
    const Row& row = rows_[last];
    const Row& next = rows_[last + 1];
    const size_t width = model_->cells.size();
    if (std::ranges::none_of(row.cells, is_label) || (row.numbers > 0 && (is_full(row) || numeric(row.cells[0]))))
      reject_as_header(row);
    // R leaves the column of row names without a name, so its header is one short.
    if (row.cells.size() + 1 == width && is_full(next)) {
      if (may_have_decimal_comma(*model_)) reject_as_one_number(next);
      layout_.indexed = row.line.starts_with('"') && next.line.starts_with('"') && !next.line.ends_with('"');
      if (layout_.indexed) return take_names(last, 1);
      if (given_.columns.empty() && may_number_rows(last)) {
        reject(row, fmt::format("has one name too few for the columns. If the first column numbers the rows, add "
                                "--columns 2{}. If this is a title, add --skip-lines {}.",
                                width > 2 ? fmt::format("-{}", width) : "", row.number));
      }
    }
    const auto has_corner = [&](const Row& line) { return is_full(line) && line.at(0).empty() && layout_.numeric[0]; };
    const auto names_all = [&](const Row& line) {
      return is_full(line) && line.texts + (has_corner(line) ? 1 : 0) == model_->numbers;
    };
    if (last == 0 || rows_[last - 1].number + 1 < row.number || !names_all(rows_[last - 1])) {
      layout_.indexed = has_corner(row) && model_->numbers > 1;
      return (names_all(row) || row.cells.size() > width) && take_names(last);
    }
    // Beneath a header, it is a line of units, or a row of data with text in it.
    const bool units = std::ranges::any_of(row.cells, [](auto cell) { return cell.find_first_of("([") == 0; });
    if (!units && row.texts < 2) reject_as_header(row);
    if (units) take_names(last - 1);
    layout_.indexed = has_corner(rows_[last - 1]);
    return true;
  }

  // Names that are numbers give themselves away by quotes, or by an empty corner. Otherwise they can only be suspected.
  bool is_header_of_numbers(size_t first) {
    const Row& row = rows_[first];
    const Row& next = rows_[first + 1];
    const Index gap = row.cells[0].empty() ? 1 : 0;
    const std::vector<Index> names = rising_integers(row, gap);
    const bool counting = !names.empty() && names[0] == 0 && names.back() + 1 == std::ssize(names);
    const bool corner =
        gap > 0 && row.cells.size() > 1 && (is_text(model_->cells[0]) || (counts_rows(first + 1) && next.at(0) == "0"));
    if (corner || (std::ranges::count(row.line, '"') >= 2 * std::ssize(row.cells) && !contains(model_->line, '"'))) {
      layout_.indexed = corner && layout_.numeric[0];
      if (!counting) take_names(first);  // pandas counts the columns that have no names
      return true;
    }
    if (names.empty() || (layout_.separator == ' ' && row.cells.size() > 1)) return false;
    const auto has_integers = [&](const Row& line) { return line.integers > gap; };
    const bool above_fractions = std::ranges::none_of(std::span(rows_).subspan(first + 1), has_integers);
    const bool years = names.size() > 1 && names[0] >= 1800 && names.back() <= 2200 &&
                       std::abs(to_real(next.at(row.cells.size() - 1)).value_or(0) - 2000) > 200;
    if (years || (counting && names.size() > 2 && rising_integers(next, gap).empty())) reject_as_header(row);
    if (above_fractions && (counting || names.size() > (is_text(row.cells[0]) ? 1 : 2))) reject_as_header(row);
    return false;
  }

  // A row's numbers from a column on, if they are whole and rise. Otherwise none.
  [[nodiscard]] std::vector<Index> rising_integers(const Row& row, size_t column) const {
    std::vector<Index> values;
    for (size_t c = column; c < layout_.numeric.size(); ++c) {
      if (!layout_.numeric[c]) continue;
      const auto value = row.at(c).starts_with('+') ? std::nullopt : to_index(row.at(c));
      if (!value || (!values.empty() && *value <= values.back())) return {};
      values.push_back(*value);
    }
    return values;
  }

  [[nodiscard]] bool counts_rows(size_t first) const {
    const Index start = to_index(rows_[first].at(0)).value_or(-1);
    return (start == 0 || start == 1) && (first + 1 == rows_.size() || to_index(rows_[first + 1].at(0)) == start + 1);
  }

  // Whether the rows below a heading may start with R's row numbers. Those count, unless rows were picked or sorted;
  // then they are still distinct. R's names have no spaces.
  [[nodiscard]] bool may_number_rows(size_t heading) const {
    const Cells& names = rows_[heading].cells;
    const bool plain_names = std::ranges::none_of(names, [](std::string_view name) { return contains(name, ' '); });
    if (counts_rows(heading + 1)) return plain_names || names.size() > 1 || layout_.separator == '\t';
    std::set<Index> numbers;
    return plain_names && std::ranges::all_of(std::span(rows_).subspan(heading + 1), [&](const Row& row) {
             const Index number = to_index(row.at(0)).value_or(0);
             return number > 0 && numbers.insert(number).second;
           });
  }

  // False if no later row has as many cells as the header, with so many `unnamed` columns before it.
  bool take_names(size_t header, size_t unnamed = 0) {
    const auto fits = [&](const Row& row) { return row.cells.size() == rows_[header].cells.size() + unnamed; };
    if (std::ranges::none_of(std::span(rows_).subspan(header + 1), fits)) return false;
    layout_.names = column_names(rows_[header].cells, unnamed);
    return true;
  }

  // Decimal commas are the reason for semicolons.
  void choose_style(size_t first) {
    const char separator = layout_.separator;
    const std::span data = std::span(rows_).subspan(first);
    layout_.style = {given_.mark.value_or(separator == ';' ? ',' : '.'), given_.mark.has_value(),
                     separator != ',' && separator != ' '};
    for (const Row& row : data) {
      for (size_t c = 0; c < layout_.numeric.size(); ++c) {
        if (layout_.numeric[c]) layout_.style.learn_from(row.at(c));
      }
    }
    // Where each line could be one number, a header shows that there are two, unless a space follows its comma as in a
    // title. Otherwise they must be plain integers, as those of 1,05 are not.
    if (!std::ranges::all_of(data, [&](const Row& row) { return may_have_decimal_comma(row); })) return;
    if (layout_.width == 1 ? given_.mark.has_value() : !layout_.names.empty() && !contains(rows_[first - 1].line, ", "))
      return;
    for (const Row& row : data) {
      const bool plain = to_index(row.at(1)) && (row.at(1)[0] != '0' || row.at(1) == "0") && row.at(0) != "-0";
      if (contains(row.line, ',') && (layout_.width == 1 || !plain)) reject_as_one_number(row);
    }
  }

  const InputFile& file_;
  const TableSettings& given_;
  Index skipped_ = given_.skipped_lines.value_or(0);
  TableLayout layout_;
  std::vector<Row> rows_;  // the lines that are neither blank nor comments
  const Row* model_ = nullptr;
};

}  // namespace

TableLayout survey_table(const InputFile& file, const TableSettings& given) {
  // A long heading, or long rows, need more than the first few bytes.
  for (Index bytes = kGrain / 4; bytes <= kGrain << 10; bytes *= 4) {
    const std::string text = first_lines(file, bytes);
    const bool whole = std::max(bytes, std::ssize(text)) >= file.size();
    if (!whole && std::ranges::count_if(text, ends_line) < 200 && bytes < kGrain << 6) continue;
    if (const auto layout = Survey(file, given).run(text)) return *layout;
    if (whole) break;
  }
  const bool commented = first_lines(file, kGrain).find_first_of("#%") != std::string::npos;
  file.reject(fmt::format("is text, but holds no table of numbers.{}",
                          commented ? " If its rows start with # or %, add --no-comments." : ""));
}

}  // namespace gpukit::io
