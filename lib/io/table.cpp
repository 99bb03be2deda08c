// Reads a table of numbers as people and spreadsheets save one. Whatever is skipped is mentioned, and whatever could be
// read in two ways is refused.
#include <algorithm>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/io/cells.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/lines.hpp"

namespace gpukit::io {
namespace {

using Cells = std::vector<std::string_view>;

bool is_number(std::string_view cell) { return read_cell(cell).has_value(); }

bool marks_missing_value(std::string_view cell) {
  const std::string word = lower_case(cell);
  return word == "na" || word == "n/a" || word == "null" || word == "none" || word.starts_with('#');
}

class TableSource final : public FileSource {
 public:
  TableSource(InputFile file, Log& log)
      : FileSource(std::move(file)), lines_(file_.contents()), separator_(guess_separator(file_.contents())) {
    Cells cells;
    for (bool more = skip_heading(cells); more; more = next_row(cells)) add_row(cells);
    if (!grouped_.empty() && !certain_comma_ && separator_ != ';') {
      fail(ErrorKind::kFile,
           "{}, {} may hold a decimal comma or a thousands separator. Save the table with decimal points and no "
           "grouping.",
           file_.name(), grouped_);
    }
    if (heading_lines_ > 0) log.note(fmt::format("{}: skipped {} line(s) of heading.", file_.name(), heading_lines_));
    if (empty_rows_ > 0)
      log.note(fmt::format("{}: skipped {} empty row(s) between the numbers.", file_.name(), empty_rows_));
    if (named_columns_ > width_ && separator_ != ' ')
      log.note(fmt::format("{}: left out the columns after column {}, which have names but no values.", file_.name(),
                           width_));
    if (index_column_) log.note(file_.name() + ": skipped the first column, an unnamed index.");
    if (comment_lines_ > 0) log.detail(fmt::format("{}: skipped {} comment line(s).", file_.name(), comment_lines_));
    if (numbered_columns_ && !point_.empty())
      log.note(file_.name() + ": the first row is 0, 1, 2... and was read as data. If it is a header, remove it.");
    const Index width = std::ssize(real_) / rows_;
    set_spec(
        {imaginary_.empty() ? DType::kFloat64 : DType::kComplex128, width == 1 ? Shape{rows_} : Shape{rows_, width}});
  }

  Array load(const Workspace& host) override {
    Array array = host.allocate(spec());
    if (imaginary_.empty()) {
      std::ranges::copy(real_, array.data<double>());
    } else {
      imaginary_.resize(real_.size());
      std::ranges::transform(real_, imaginary_, array.data<Complex<double>>(),
                             [](double re, double im) { return Complex<double>{re, im}; });
    }
    return array;
  }

 private:
  [[nodiscard]] std::string place(size_t column, std::string_view cell) const {
    return fmt::format("line {}, column {}: '{}'", lines_.number(), column + 1, excerpt(cell));
  }

  // The next line that has any cell, without its trailing empty ones.
  bool next_row(Cells& cells) {
    Index empty = 0;
    for (std::string_view line; lines_.next(line);) {
      const std::string_view text = trim(line);
      const bool comment = text.starts_with('%') || text.starts_with("//");
      split_cells(comment ? "" : line, separator_, cells);
      while (!cells.empty() && cells.back().empty()) cells.pop_back();
      if (!cells.empty()) {
        empty_rows_ += rows_ > 0 ? empty : 0;
        return true;
      }
      ++(comment || text.starts_with('#') ? comment_lines_ : empty);
    }
    return false;
  }

  // Leaves the first row of data in `cells`. A line that mixes words and numbers in a row's width could be data with a
  // mistake in it, so it is not taken for a heading.
  bool skip_heading(Cells& cells) {
    for (size_t columns_seen = 0; next_row(cells); ++heading_lines_) {
      const Lines here = lines_;
      named_columns_ = std::exchange(columns_seen, cells.size());
      const Index comments = comment_lines_;
      Cells following;
      const bool last = !next_row(following);
      lines_ = here;
      comment_lines_ = comments;
      const bool numbers = std::ranges::any_of(cells, is_number);
      // pandas leaves the index column's name empty, and numbers the other columns if they have no names.
      index_column_ |= heading_lines_ == 0 && !last && cells[0].empty() && following.size() == cells.size() &&
                       (!numbers || counts_from_zero(cells, 1));
      if (index_column_ && heading_lines_ == 0) continue;
      if (std::ranges::any_of(cells, marks_missing_value) &&
          std::ranges::all_of(cells, [](auto cell) { return is_number(cell) || marks_missing_value(cell); }))
        return true;
      const bool worded = !cells[0].empty() && !is_number(cells[0]);
      if (numbers &&
          !(worded && !last && (following.size() != cells.size() || !std::ranges::any_of(following, is_number))))
        return true;
    }
    file_.reject("is text, but holds no table of numbers.");
  }

  static bool counts_from_zero(const Cells& cells, size_t first) {
    for (size_t i = first; i < cells.size(); ++i) {
      if (cells[i] != std::to_string(i - first)) return false;
    }
    return true;
  }

  void add_row(const Cells& cells) {
    if (rows_++ == 0) {
      width_ = cells.size();
      first_line_ = lines_.number();
      numbered_columns_ = heading_lines_ == 0 && width_ > 1 && counts_from_zero(cells, 0);
    }
    for (size_t column = index_column_ ? 1 : 0; column < cells.size(); ++column) add_cell(column, cells[column]);
    if (cells.size() != width_) {
      fail(ErrorKind::kFile,
           "{}, line {}, column {}: this row has {} value(s), but line {} has {}. Write nan for a missing value.",
           file_.name(), lines_.number(), std::min(cells.size(), width_) + 1, cells.size(), first_line_, width_);
    }
  }

  void add_cell(size_t column, std::string_view cell) {
    const auto read = read_cell(cell);
    if (!read)
      fail(ErrorKind::kFile, "{}, {} is {}. Write nan for a missing value.", file_.name(), place(column, cell),
           cell.empty() ? "empty" : "not a number");
    if (read->decimal_comma) {
      if (grouped_.empty()) grouped_ = place(column, cell);
      certain_comma_ |= !could_be_grouped(cell);
    } else if (point_.empty() && cell.find('.') != std::string_view::npos) {
      point_ = place(column, cell);
    }
    if (!grouped_.empty() && !point_.empty()) {
      fail(ErrorKind::kFile,
           "{} mixes commas ({}) and points ({}) in its numbers. Save it without thousands separators.", file_.name(),
           grouped_, point_);
    }
    if (read->complex) {
      imaginary_.resize(real_.size());
      imaginary_.push_back(read->value.im);
    }
    real_.push_back(read->value.re);
  }

  Lines lines_;
  char separator_;
  std::vector<double> real_;
  std::vector<double> imaginary_;  // as far as the last complex cell
  Index rows_ = 0;
  size_t width_ = 0;
  size_t named_columns_ = 0;  // by the line above the data
  Index first_line_ = 0;
  Index heading_lines_ = 0;
  Index comment_lines_ = 0;
  Index empty_rows_ = 0;
  bool index_column_ = false;
  bool numbered_columns_ = false;
  std::string grouped_;  // the first number with a comma...
  std::string point_;    // ...and with a point
  bool certain_comma_ = false;
};

}  // namespace

std::unique_ptr<Source> open_table(InputFile file, Log& log) {
  return std::make_unique<TableSource>(std::move(file), log);
}

}  // namespace gpukit::io
