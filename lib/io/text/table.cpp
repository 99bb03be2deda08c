// Reads a table of numbers as people and spreadsheets save one. Each column is judged by all its cells, once they have
// been read. Whatever is skipped is mentioned, and whatever could be read in two ways is refused.
#include <algorithm>
#include <utility>

#include "lib/core/derive.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/text/lines.hpp"
#include "lib/io/text/table_cells.hpp"
#include "lib/io/text/table_rows.hpp"

namespace gpukit::io {
namespace {

class TableReader : TableCells {
 public:
  TableReader(const InputFile& file, const Reading& reading) : TableCells(file, reading) {}

  std::unique_ptr<Source> read() {
    require_whole_last_number(file_);
    read_blocks();
    settle_style();
    choose_columns();
    const DType dtype = choose_type();
    drop_empty_rows();
    if (!left_out_.empty()) reading_.note(file_, fmt::format("left out column {}.", left_out_));
    if (given_.missing == Missing::kKeep &&
        std::ranges::any_of(columns_, [&](size_t c) { return (kinds_[c] & kGap) != 0; }))
      reading_.note(file_, "cells that are empty or marked as missing were read as NaN.");
    Index comments = 0;
    for (const Block& block : blocks_) comments += block.comments;
    if (std::ranges::any_of(blocks_, &Block::blank_line)) reading_.note(file_, "skipped blank lines between the rows.");
    if (layout_.other_lines + comments > 0) {
      reading_.note(file_, fmt::format("skipped {} line(s) of heading or comment.", layout_.other_lines + comments));
      reading_.leave_out("its titles or comments");
    }
    Array table = joined(dtype);
    if (index_) table.spec.metadata.row_names = row_names(table.shape()[0]);
    drop_total(table);
    treat_missing(table, file_, reading_);
    return loaded_source(std::move(table), "table");
  }

 private:
  // Late rows may show what the marks in the numbers mean. Between semicolons, 1.234 may well be a thousand and more.
  void settle_style() {
    const NumberStyle first = layout_.style;
    const auto doubts_points = [&] {
      return layout_.separator == ';' && layout_.style == NumberStyle{'.', false, true} && !layout_.sure_of_points;
    };
    if (!doubts_points() && std::ranges::none_of(kinds_, [](int kind) { return (kind & (kOther | kLabel)) == kOther; }))
      return;
    std::string example;
    for_rows([&](const Cells& cells) {
      for (size_t c = 0; c < std::min(cells.size(), layout_.width); ++c) {
        if ((kinds_[c] & kLabel) != 0) continue;
        layout_.style.learn_from(cells[c], layout_.separator);
        layout_.sure_of_points |= has_sure_point(cells[c]);
        if (example.empty() && cells[c].find('.') != std::string_view::npos) example = excerpt(cells[c]);
      }
      return "";
    });
    if (doubts_points() && !example.empty())
      file_.reject(
          fmt::format("has numbers such as {}, with a decimal point or a thousands separator. Add --decimal point or "
                      "--decimal comma.",
                      example));
    if (layout_.style != first) read_blocks();
  }

  // The first and last column that a name, a position or a range means, counted from 1.
  [[nodiscard]] std::pair<Index, Index> columns_named(const std::string& item, std::string_view option) const {
    const auto ends = split(item, "-");
    const Index named = std::ranges::find(layout_.names, item) - layout_.names.begin() + 1;
    const bool by_name = named <= std::ssize(layout_.names) && to_index(item).value_or(INT64_MAX) > std::ssize(kinds_);
    const Index first = by_name ? named : to_index(ends[0]).value_or(0);
    const Index last = by_name ? named : to_index(ends.back()).value_or(0);
    if (first < 1 || last < first || last > std::ssize(kinds_) || (!by_name && ends.size() > 2))
      refuse("{} names '{}', but {} has {} column(s).{}", option, excerpt(item), file_.name(), kinds_.size(),
             suggestion(item, layout_.names));
    return {first, last};
  }

  [[nodiscard]] std::shared_ptr<const RowNames> row_names(Index rows) const {
    const auto names = std::make_shared<RowNames>(RowNames{layout_.names.empty() ? "" : layout_.names[*index_]});
    for_rows([&](const Cells& cells) {
      names->names.push_back(*index_ < cells.size() ? text_of(cells[*index_]) : "");
      return "";
    });
    if (std::ssize(names->names) != rows)
      file_.reject("has empty rows, which --index has no names for. Add --empty-rows skip.");
    return names;
  }

  void take_given_columns() {
    for (const std::string& item : given_.columns) {
      const auto [first, last] = columns_named(item, "--columns");
      for (Index c = first; c <= last; ++c) columns_.push_back(static_cast<size_t>(c - 1));
    }
    if (columns_.size() < kinds_.size()) reading_.leave_out("its other columns");
  }

  // All but those of text, the index, and the empty ones without a name at either side.
  void take_columns_of_numbers() {
    const auto name_of = [&](size_t c) { return layout_.names.empty() ? "" : layout_.names[c]; };
    const auto is_used = [&](size_t c) { return (kinds_[c] & ~(kGap | kAbsent)) != 0 || !name_of(c).empty(); };
    size_t first = 0;
    size_t end = kinds_.size();
    while (first < end && !is_used(first)) ++first;
    while (end > first && !is_used(end - 1)) --end;
    std::vector<std::string> left_out;
    for (size_t c = 0; c < kinds_.size(); ++c) {
      if (c == index_) continue;
      const bool text = (kinds_[c] & (kLabel | kNumber)) == kLabel;
      const bool index = c == 0 && layout_.indexed;
      if (c >= first && c < end && !text && !index) {
        columns_.push_back(c);
      } else if (left_out.size() < 20) {
        left_out.push_back(fmt::format("{}{} ({})", c + 1, name_of(c).empty() ? "" : " '" + excerpt(name_of(c)) + "'",
                                       text    ? "text"
                                       : index ? "an unnamed index"
                                               : "no values"));
      }
      if (text || index) reading_.leave_out("its labels");
    }
    left_out_ = join(left_out, ", ");
  }

  void choose_columns() {
    if (std::ranges::any_of(blocks_, &Block::commented_row)) {
      for_rows(
          [&](const Cells& cells) {
            return looks_like_row(cells)
                       ? ": this may be a row or a comment. Add --no-comments, or put a space after the mark."
                       : "";
          },
          true);
    }
    if (!given_.index.empty()) {
      index_ = columns_named(given_.index, "--index").first - 1;
      reading_.leave_out("the names of its rows");
    }
    given_.columns.empty() ? take_columns_of_numbers() : take_given_columns();
    int all = 0;
    for (const size_t c : columns_) all |= kinds_[c];
    if ((all & (kLabel | kOther | kAbsent)) != 0) for_rows([&](const Cells& cells) { return fault_in(cells); });
  }

  [[nodiscard]] std::string fault_in(const Cells& cells) const {
    for (const size_t c : columns_) {
      if (c >= cells.size())
        return fmt::format(
            ", column {}: this row has too few cells. Write nan for a missing value, or leave a heading out with "
            "--skip-lines.",
            cells.size() + 1);
      if (is_missing(cells[c]) || read_cell(cells[c], layout_.style)) continue;
      return fmt::format(
          ", column {}: '{}' {}", c + 1, excerpt(cells[c]),
          !is_number(cells[c], layout_.separator)
              ? "is not a number. Write nan for a missing value, or leave it out with --skip-lines or --columns."
          : layout_.style.mark == '.' && !layout_.style.grouped
              ? "may hold a decimal comma or a thousands separator. Add --decimal comma or --decimal point."
              : "mixes decimal points and commas with the other numbers. Save the table with one, and no grouping.");
    }
    return "";
  }

  // float64 or complex128, unless that would round an integer.
  DType choose_type() {
    const auto rounded = std::ranges::find_if(columns_, [&](size_t c) { return (kinds_[c] & kRounded) != 0; });
    if (rounded == columns_.end())
      return floating_type(std::ranges::any_of(blocks_, [](const Block& block) { return !block.imaginary.empty(); }),
                           true);
    bool all_signed = true;
    bool all_unsigned = true;
    for_rows([&](const Cells& cells) {
      for (const size_t c : columns_) {
        all_signed &= to_index(cells[c]).has_value();
        all_unsigned &= to_integer(cells[c]) && !cells[c].starts_with('-');
      }
      return "";
    });
    if (!all_signed && !all_unsigned) {
      fail(ErrorKind::kFile,
           "{}, column {}: it has integers past 2^53, which would be rounded beside the table's other values. Read it "
           "apart from those, with --columns.",
           file_.name(), *rounded + 1);
    }
    integers_ = true;
    read_blocks();
    return all_signed ? DType::kInt64 : DType::kUint64;
  }

  // A row of bare separators is a row of NaN. But beside labels or margins it is a spreadsheet's blank row, and at
  // either end of the table it may be both.
  void drop_empty_rows() {
    const auto width = static_cast<Index>(layout_.width);
    std::vector<Index> empty;
    Index rows = 0;
    for (const Block& block : blocks_) {
      for (const Index row : block.empty_rows) empty.push_back(rows + row);
      rows += std::ssize(block.real) / width;
    }
    if (empty.empty()) return;
    const bool labelled = layout_.indexed ||
                          std::ranges::any_of(kinds_, [](int kind) { return (kind & kLabel) != 0; }) ||
                          (given_.columns.empty() && columns_.size() < kinds_.size());
    if (!given_.keeps_empty_rows && !labelled && (empty.back() + 1 == rows || (empty[0] == 0 && layout_.names.empty())))
      file_.reject(
          "starts or ends with a row of empty cells, which may be missing values or a blank row. Add --empty-rows keep "
          "or --empty-rows skip.");
    const bool kept = given_.keeps_empty_rows.value_or(!labelled);
    reading_.note(file_, fmt::format("{} empty row(s) were {}. --empty-rows sets that.", empty.size(),
                                     kept ? "read as NaN" : "skipped"));
    if (kept) std::ranges::for_each(blocks_, [](Block& block) { block.empty_rows.clear(); });
  }

  // A spreadsheet's last row may be the sum of the others. It is one if its numbers and its label both say so.
  void drop_total(Array& table) const {
    const bool labelled = std::ranges::any_of(kinds_, [](int kind) { return (kind & kLabel) != 0; });
    if (!labelled || !ends_in_sums(table)) return;
    std::string label;
    for_rows([&](const Cells& cells) {
      const auto found = std::ranges::find_if(cells, is_label);
      label = found == cells.end() ? "" : lower_case(*found);
      return "";
    });
    if (label.find("total") == std::string::npos && !label.starts_with("sum")) return;
    IndexMap others = IndexMap::identity(table.shape());
    --others.axes[0].extent;
    table.spec = derive(table.spec, others);
    reading_.note(file_, fmt::format("left out the last row, '{}', which is the sum of the others.", excerpt(label)));
    reading_.leave_out("its row of totals");
  }

  Array joined(DType dtype) {
    const auto width = static_cast<Index>(layout_.width);
    std::vector<Index> starts{0};
    for (const Block& block : blocks_)
      starts.push_back(starts.back() + std::ssize(block.real) / width - std::ssize(block.empty_rows));
    const Index count = std::ssize(columns_);
    Array array = reading_.host.allocate({dtype, count == 1 ? Shape{starts.back()} : Shape{starts.back(), count}});
    for (const size_t c : layout_.names.empty() ? std::vector<size_t>() : columns_)
      array.spec.metadata.columns.push_back(layout_.names[c]);
    reading_.host.workers.for_ranges(std::ssize(blocks_), 1, [&](Index number, Index /*end*/) {
      Block block = std::move(blocks_[number]);
      const bool complex = is_complex(dtype);
      if (complex) block.imaginary.resize(block.real.size());
      double* out = array.data<double>() + starts[number] * count * (complex ? 2 : 1);
      for (Index row = 0; row < std::ssize(block.real) / width; ++row) {
        if (std::ranges::binary_search(block.empty_rows, row)) continue;
        for (const size_t c : columns_) {
          *out++ = block.real[row * width + c];
          if (complex) *out++ = block.imaginary[row * width + c];
        }
      }
    });
    return array;
  }

  std::vector<size_t> columns_;  // those that are read
  std::optional<size_t> index_;  // the column of the rows' names
  std::string left_out_;         // the others, in words
};

// Octave's text format is a table with comments only where it holds a single dense matrix.
void require_one_octave_matrix(InputFile& file) {
  if (const std::string head = file.head(InputFile::kHead);
      head.find("# name: ") > head.find("\n# type: ") || head.find("\n# type: ") == std::string::npos)
    return;
  const std::string_view text = file.contents();
  for (const std::string_view sign :
       {"\n# ndims: ", "\n# nnz: ", "diagonal matrix\n", "permutation matrix\n", "range\n"}) {
    if (text.find(sign) != std::string_view::npos || text.find("# name: ") != text.rfind("# name: "))
      file.reject("is Octave's text format, with more than one plain matrix. Save it with save -v7.");
  }
}

}  // namespace

// Blocks are cut at line ends, so a file with line ends inside quotes is mended first. Such a file gives itself away in
// its first lines, or by failing.
std::unique_ptr<Source> open_table(InputFile file, const Reading& reading) {
  require_one_octave_matrix(file);
  std::optional<std::string> joined;
  if (without_quoted_line_ends(first_lines(file, kGrain))) joined = without_quoted_line_ends(file.contents());
  try {
    if (!joined) return TableReader(file, reading).read();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(", line ") != std::string_view::npos && file.size() < file.limit() / 4)
      joined = without_quoted_line_ends(file.contents());
    if (!joined) throw;
  }
  return TableReader(file.unpacked(file.name(), std::move(*joined)), reading).read();
}

}  // namespace gpukit::io
