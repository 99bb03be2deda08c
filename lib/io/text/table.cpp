// Reads a table of numbers as people and spreadsheets save one. Each column is judged by all its cells, once they have
// been read. Whatever is skipped is mentioned, and whatever could be read in two ways is refused.
#include <algorithm>

#include "lib/core/derive.hpp"
#include "lib/core/text.hpp"
#include "lib/io/text/table_cells.hpp"
#include "lib/io/text/table_options.hpp"

namespace gpukit::io {
namespace {

class TableReader : TableCells {
 public:
  TableReader(const InputFile& file, const Reading& reading) : TableCells(file, reading) {}

  std::unique_ptr<Source> read() {
    require_whole_last_number(file_);
    read_blocks();
    settle_style();
    if (given_.columns.empty()) leave_out_columns();
    if (any_is(kLabel | kOther | kAbsent)) for_rows([&](const Cells& cells) { require_numbers(cells); });
    settle_empty_rows();
    note_the_rest();
    Array table = joined();
    if (any_is(kRounded)) table = as_integers(table);
    chosen_.name(table, [&](const RowVisitor& visit) { for_rows(visit); });
    if (has_labels()) drop_total(table);
    for (const std::string& note : notes_) reading_.note(file_, note);
    treat_missing(table, file_, reading_);
    return loaded_source(std::move(table), "table");
  }

 private:
  // Whether a cell in the columns that are read is of one of these kinds.
  [[nodiscard]] bool any_is(int kinds) const {
    return std::ranges::any_of(chosen_.columns, [&](size_t c) { return (kinds_[c] & kinds) != 0; });
  }

  [[nodiscard]] bool has_labels() const {
    return std::ranges::any_of(kinds_, [](int kind) { return (kind & kLabel) != 0; });
  }

  // Late rows may show what the marks in the numbers mean.
  void settle_style() {
    std::vector<size_t> unread = chosen_.columns;
    std::erase_if(unread, [&](size_t c) { return (kinds_[c] & (kOther | kLabel)) != kOther; });
    if (unread.empty()) return;
    const NumberStyle first = layout_.style;
    for_rows([&](const Cells& cells) {
      for (const size_t c : unread) layout_.style.learn_from(c < cells.size() ? cells[c] : "");
    });
    if (layout_.style != first) read_blocks();
  }

  // Those of text, an unnamed index, and the empty ones without a name at either side.
  void leave_out_columns() {
    constexpr size_t kMostMentioned = 20;
    const auto is_used = [&](size_t c) { return (kinds_[c] & ~(kGap | kAbsent)) != 0 || chosen_.has_name(c); };
    size_t first = 0;
    size_t end = kinds_.size();
    while (first < end && !is_used(first)) ++first;
    while (end > first && !is_used(end - 1)) --end;
    std::vector<std::string> left_out;
    std::erase_if(chosen_.columns, [&](size_t c) {
      const bool text = (kinds_[c] & (kLabel | kNumber)) == kLabel;
      const bool index = c == 0 && layout_.indexed;
      if (!text && !index && c >= first && c < end) return false;
      if (text || index) reading_.leave_out("its labels");
      const std::string_view reason = text ? "text" : index ? "an unnamed index" : "no values";
      if (left_out.size() < kMostMentioned) left_out.push_back(fmt::format("{} ({})", chosen_.describe(c), reason));
      return true;
    });
    if (!left_out.empty()) notes_.push_back(fmt::format("left out column {}.", join(left_out, ", ")));
  }

  void require_numbers(const Cells& cells) const {
    for (const size_t c : chosen_.columns) {
      if (c < cells.size() && (is_missing(cells[c]) || read_cell(cells[c], layout_.style))) continue;
      const std::string fault =
          c >= cells.size()
              ? "this row has too few cells. Write nan for a gap, or leave a heading out with --skip-lines."
              : fmt::format("'{}' {}", excerpt(cells[c]), why_unread(cells[c]));
      throw Flaw{cells[0].begin(), fmt::format(", column {}: {}", std::min(c, cells.size()) + 1, fault)};
    }
  }

  [[nodiscard]] std::string_view why_unread(std::string_view cell) const {
    if (!is_number(cell, layout_.separator))
      return "is not a number. Write nan for a missing value, or leave it out with --skip-lines or --columns.";
    if (!layout_.style.grouped && read_cell(cell, {layout_.style.mark, true, layout_.style.spaced}))
      return "may hold a decimal mark or a thousands separator. Add --decimal comma or --decimal point.";
    return "mixes decimal points and commas with the other numbers. Save the table with one decimal mark, and without "
           "thousands separators.";
  }

  // A row of bare separators is a row of NaN. But beside labels or margins it is a spreadsheet's blank row, and at
  // either end of the table it may be both.
  void settle_empty_rows() {
    std::vector<Index> empty;
    Index rows = 0;
    for (const Block& block : blocks_) {
      for (const Index row : block.empty_rows) empty.push_back(rows + row);
      rows += rows_in(block);
    }
    if (empty.empty()) return;
    const bool labelled =
        layout_.indexed || has_labels() || (given_.columns.empty() && chosen_.columns.size() < kinds_.size());
    if (!given_.keeps_empty_rows && !labelled && (empty.back() + 1 == rows || (empty[0] == 0 && layout_.names.empty())))
      file_.reject("starts or ends with empty cells, which may be gaps or a blank row. Add --empty-rows keep or skip.");
    const bool kept = given_.keeps_empty_rows.value_or(!labelled);
    notes_.push_back(fmt::format("{} {} {}. To choose, add --empty-rows keep or skip.",
                                 counted(empty.size(), "empty row"), empty.size() == 1 ? "was" : "were",
                                 kept ? "read as NaN" : "skipped"));
    if (kept) std::ranges::for_each(blocks_, [](Block& block) { block.empty_rows.clear(); });
  }

  void note_the_rest() {
    if (given_.missing == Missing::kKeep && any_is(kGap))
      notes_.emplace_back("cells that are empty or marked as missing were read as NaN.");
    if (std::ranges::any_of(blocks_, &Block::blank_lines)) notes_.emplace_back("skipped blank lines.");
    Index skipped = layout_.heading_lines;
    for (const Block& block : blocks_) skipped += block.comments;
    if (skipped == 0) return;
    notes_.push_back(fmt::format("skipped {} of heading or comment.", counted(skipped, "line")));
    reading_.leave_out("its titles or comments");
  }

  // In float64. If a cell needs its rest, in complex128 with the rests as the imaginary parts.
  Array joined() {
    std::vector<Index> starts{0};
    for (const Block& block : blocks_) starts.push_back(starts.back() + rows_in(block) - std::ssize(block.empty_rows));
    const Index count = std::ssize(chosen_.columns);
    const bool rests = any_is(kComplex | kRounded);
    Array table = reading_.host.allocate({floating_type(rests, true), {starts.back(), count}});
    if (count == 1) table.spec.shape.pop_back();
    reading_.host.workers.for_ranges(std::ssize(blocks_), 1, [&](Index number, Index /*end*/) {
      Block block = std::move(blocks_[number]);
      if (rests) block.rests.resize(block.values.size());
      double* out = table.data<double>() + starts[number] * count * (rests ? 2 : 1);
      for (Index row = 0, rows = rows_in(block); row < rows; ++row) {
        if (std::ranges::binary_search(block.empty_rows, row)) continue;
        for (const size_t c : chosen_.columns) {
          *out++ = block.values[row * layout_.width + c];
          if (rests) *out++ = block.rests[row * layout_.width + c];
        }
      }
    });
    return table;
  }

  [[nodiscard]] Array as_integers(const Array& parts) const {
    Array table = reading_.host.allocate({DType::kInt64, parts.shape()});
    const bool complex = any_is(kComplex);
    bool negative = false;
    for (Index i = 0; i < table.spec.stored(); ++i) {
      const long double value = static_cast<long double>(parts.at(i).re) + parts.at(i).im;
      negative |= value < 0;
      if (value > INT64_MAX) table.spec.dtype = DType::kUint64;
      if (value != std::rint(value) || value < INT64_MIN || value > UINT64_MAX || complex ||
          (negative && table.dtype() == DType::kUint64))
        file_.reject(
            "has integers past 2^53, which its other values would have rounded. Read those columns alone, with "
            "--columns.");
      table.data<std::uint64_t>()[i] = static_cast<std::uint64_t>(static_cast<__int128>(value));
    }
    return table;
  }

  // A spreadsheet's last row may be the sum of the others, to the digits shown. It is if its label says so too.
  void drop_total(Array& table) {
    const Index last = table.shape()[0] - 1;
    const Index width = std::ssize(chosen_.columns);
    bool sums = false;
    for (Index c = 0; c < width && last > 1; ++c) {
      const double total = table.at(last * width + c).re;
      double sum = 0;
      double size = 0;
      for (Index row = 0; row < last; ++row) {
        const double value = table.at(row * width + c).re;
        sum += std::isnan(value) ? 0 : value;
        size += std::isnan(value) ? 0 : std::abs(value);
      }
      if (std::abs(sum - total) > 1e-3 * size) return;
      sums |= !std::isnan(total);
    }
    if (!sums) return;
    std::string label;
    for_rows([&](const Cells& cells) {
      const auto found = std::ranges::find_if(cells, is_label);
      label = found == cells.end() ? "" : lower_case(*found);
    });
    if (!contains(label, "total") && !label.starts_with("sum")) return;
    IndexMap others = IndexMap::identity(table.shape());
    --others.axes[0].extent;
    table.spec = derive(table.spec, others);
    notes_.push_back(fmt::format("left out the last row, '{}', which is the sum of the others.", excerpt(label)));
    reading_.leave_out("its row of totals");
  }

  ChosenColumns chosen_{layout_.names, layout_.width, file_, reading_};
  std::vector<std::string> notes_;  // held back until nothing can be refused
};

// Octave's text format is a table with comments only where it holds a single dense matrix.
void require_one_octave_matrix(InputFile& file) {
  if (const std::string head = file.head(InputFile::kHead);
      !contains(head, "# name: ") || !contains(head, "\n# type: "))
    return;
  const std::string_view text = file.contents();
  for (const char* sign : {"\n# ndims: ", "\n# nnz: ", "diagonal matrix\n", "permutation matrix\n", "range\n"}) {
    if (contains(text, sign) || text.find("# name: ") != text.rfind("# name: "))
      file.reject("is Octave's text format, with more than one plain matrix. Save it with save -v7.");
  }
}

// The names of a table that is one line of plain words between commas or tabs, as one without rows is written.
std::vector<std::string> lone_header(InputFile& file) {
  if (file.size() > InputFile::kHead) return {};
  const std::string text = file.head(InputFile::kHead);
  const std::string_view line = std::string_view(text).substr(0, text.find_last_not_of("\r\n") + 1);
  Cells cells;
  split_cells(line, contains(line, '\t') ? '\t' : ',', cells);
  const auto is_word = [](std::string_view cell) {
    return is_label(cell) && !is_number(cell, ',') && cell.find_first_of(" \r\n") == cell.npos;
  };
  return cells.size() > 1 && std::ranges::all_of(cells, is_word) ? column_names(cells, 0) : std::vector<std::string>();
}

std::unique_ptr<Source> table_without_rows(const std::vector<std::string>& names, const InputFile& file,
                                           const Reading& reading) {
  const ChosenColumns chosen(names, names.size(), file, reading);
  Array table = reading.host.allocate({DType::kFloat64, {0, std::ssize(chosen.columns)}});
  if (chosen.columns.size() == 1) table.spec.shape.pop_back();
  chosen.name(table, [](const RowVisitor&) {});
  reading.note(file, "has a header, but no rows.");
  return loaded_source(std::move(table), "table");
}

}  // namespace

// Blocks are cut at line ends, so a file with line ends inside quotes is mended first. Such a file gives itself away in
// its first lines, or by failing.
std::unique_ptr<Source> open_table(InputFile file, const Reading& reading) {
  require_one_octave_matrix(file);
  if (const auto names = lone_header(file); !names.empty()) return table_without_rows(names, file, reading);
  std::optional<std::string> joined;
  if (without_quoted_line_ends(first_lines(file, kGrain))) joined = without_quoted_line_ends(file.contents());
  try {
    if (!joined) return TableReader(file, reading).read();
  } catch (const Error& error) {
    if (contains(error.what(), ", line ") && file.size() < file.limit() / 4)
      joined = without_quoted_line_ends(file.contents());
    if (!joined) throw;
  }
  return TableReader(file.unpacked(file.name(), std::move(*joined)), reading).read();
}

}  // namespace gpukit::io
