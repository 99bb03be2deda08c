// Reads a table of numbers as people and spreadsheets save one. Whatever is skipped is mentioned, and whatever could be
// read in two ways is refused.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <utility>

#include "lib/io/codecs.hpp"
#include "lib/io/text/blocks.hpp"
#include "lib/io/text/lines.hpp"
#include "lib/io/text/table_layout.hpp"

namespace gpukit::io {
namespace {

constexpr Index kBlockBytes = Index{512} << 10;

// One block's rows.
struct Part {
  std::vector<double> real;
  std::vector<double> imaginary;  // as far as the last complex cell
  Index comment_lines = 0;
  Index empty_rows = 0;
  Index empty_at_end = 0;  // of those
};

class RowReader {
 public:
  RowReader(const TableLayout& layout, Part& part) : layout_(layout), part_(part) {}

  void read(std::string_view text) {
    for (const char* at = text.begin(); at != text.end();
         at += at[0] == '\r' && at + 1 != text.end() && at[1] == '\n' ? 2 : 1) {
      const size_t before = part_.real.size();
      if (const char* const stop = read_plain(at, text.end())) {
        at = stop;
      } else {
        part_.real.resize(before);
        const char* const begin = std::exchange(at, std::find_if(at, text.end(), ends_line));
        read_any({begin, at});
      }
      if (part_.real.size() > before) part_.empty_at_end = 0;
    }
  }

 private:
  // The quick way, for a row of bare numbers. Returns where the line ends, or null if it is anything else.
  const char* read_plain(const char* at, const char* end) {
    const char separator = layout_.separator;
    if (separator == layout_.style.mark) return nullptr;
    const fast_float::parse_options options(fast_float::chars_format::general, layout_.style.mark);
    const auto skip_blanks = [&] {
      while (*at == ' ' || (*at == '\t' && separator == ' ')) ++at;
    };
    skip_blanks();
    for (size_t column = 0, width = layout_.numeric.size();; skip_blanks()) {
      const char* const begin = at;
      if (layout_.numeric[column]) {
        at = fast_float::from_chars_advanced(at, end, part_.real.emplace_back(), options).ptr;
        if (at == begin) return nullptr;
      } else {
        if (*at == '%' || *at == '/' || (layout_.vacant[column] && *at != separator)) return nullptr;
        while (*at != separator && *at != '\t' && *at != '"' && *at != '#' && !ends_line(*at)) ++at;
      }
      const bool parted = is_blank(*at);
      skip_blanks();
      if (++column == width) return ends_line(*at) ? at : nullptr;
      if (separator == ' ' ? !parted : *at++ != separator) return nullptr;
    }
  }

  void read_any(std::string_view line) {
    split_cells(line, layout_.separator, cells_);
    if (trim(line) == R"("")") cells_.emplace_back();  // how pandas writes a gap in a single column
    if (!cells_.empty() && cells_.back().starts_with('"') && std::ranges::count(line, '"') % 2 == 1)
      throw Flaw{line.begin(), fmt::format(", column {}: a quote opens, but does not close.", cells_.size())};
    if (cells_.empty()) {
      ++(is_comment(line) ? part_.comment_lines : part_.empty_rows);
      part_.empty_at_end += is_comment(line) ? 0 : 1;
      return;
    }
    for (size_t c = 0; c < std::min(cells_.size(), layout_.least_cells); ++c) {
      if (!layout_.numeric[c]) continue;
      const auto cell = read_cell(cells_[c], layout_.style);
      if (!cell)
        throw Flaw{line.begin(), fmt::format(", column {}: '{}' {}", c + 1, excerpt(cells_[c]), fault_of(cells_[c]))};
      if (cell->complex) {
        part_.imaginary.resize(part_.real.size());
        part_.imaginary.push_back(cell->value.im);
      }
      part_.real.push_back(cell->value.re);
    }
    // A number where the first rows had none must not get lost.
    size_t fitting = std::min(cells_.size(), layout_.numeric.size());
    for (size_t c = fitting; c-- > 0;)
      fitting = layout_.vacant[c] && is_number(cells_[c], layout_.separator) ? c : fitting;
    if (cells_.size() >= layout_.least_cells && fitting == cells_.size()) return;
    throw Flaw{line.begin(), fmt::format(", column {}: this row has {} value(s) than line {}. Write nan for a missing "
                                         "value, or leave a heading out with --skip-lines.",
                                         fitting + 1, fitting == cells_.size() ? "fewer" : "more", layout_.first_line)};
  }

  [[nodiscard]] std::string_view fault_of(std::string_view cell) const {
    if (cell.empty()) return "is empty. Write nan for a missing value.";
    if (!is_number(cell, layout_.separator))
      return "is not a number. Write nan for a missing value, or leave it out with --skip-lines or --columns.";
    if (layout_.style.mark == '.' && !layout_.style.grouped)
      return "may hold a decimal comma or a thousands separator. Add --decimal comma or --decimal point.";
    return "mixes decimal points and commas with the other numbers. Save the table with one, and no grouping.";
  }

  const TableLayout& layout_;
  Part& part_;
  Cells cells_;
};

TableLayout layout_of(const InputFile& file, const Reading& reading) {
  for (Index bytes = kGrain;; bytes *= 4) {
    const std::string text = first_lines(file, bytes);
    const bool whole = std::max(bytes, std::ssize(text)) >= file.size();
    if (auto layout = survey_table(text, whole, reading.settings.table)) {
      if (!layout->ambiguity.empty()) fail(ErrorKind::kFile, "{}{}", file.name(), layout->ambiguity);
      return *layout;
    }
    if (whole || bytes > kGrain << 8) file.reject("is text, but holds no table of numbers.");
  }
}

std::vector<Part> read_parts(const InputFile& file, const TableLayout& layout, const Workers& workers) {
  const TextBlocks blocks(file, layout.start, kBlockBytes);
  std::vector<Part> parts(static_cast<size_t>(blocks.count()));
  std::atomic<size_t> values = 0;
  blocks.parse(workers, [&](Index block, std::string_view text) {
    Part part;
    RowReader(layout, part).read(text);
    part.real.shrink_to_fit();
    file.admit(static_cast<double>(values += part.real.size() + part.imaginary.size()) * sizeof(double));
    parts[block] = std::move(part);
  });
  return parts;
}

// By all of the file, where its first rows were not enough.
NumberStyle style_of(const InputFile& file, const TableLayout& layout, const Workers& workers) {
  const TextBlocks blocks(file, layout.start, kBlockBytes);
  std::vector<StyleEvidence> evidence(static_cast<size_t>(blocks.count()) + 1, StyleEvidence(layout.separator));
  blocks.parse(workers, [&](Index block, std::string_view text) {
    Lines lines(text);
    Cells cells;
    for (std::string_view line; lines.next(line);) {
      split_cells(line, layout.separator, cells);
      for (size_t c = 0; c < std::min(cells.size(), layout.least_cells); ++c) {
        if (layout.numeric[c]) evidence[block + 1].add(cells[c]);
      }
    }
  });
  for (const StyleEvidence& later : evidence) evidence[0].add(later);
  return evidence[0].style();
}

Array join_parts(std::vector<Part>& parts, Index width, const Workspace& host) {
  std::vector<Index> starts{0};
  for (const Part& part : parts) starts.push_back(starts.back() + std::ssize(part.real));
  const bool complex = std::ranges::any_of(parts, [](const Part& part) { return !part.imaginary.empty(); });
  const Index rows = starts.back() / width;
  Array array = host.allocate({floating_type(complex, true), width == 1 ? Shape{rows} : Shape{rows, width}});
  host.workers.for_ranges(std::ssize(parts), 1, [&](Index block, Index) {
    Part part = std::move(parts[block]);
    if (!complex) {
      std::ranges::copy(part.real, array.data<double>() + starts[block]);
      return;
    }
    part.imaginary.resize(part.real.size());
    std::ranges::transform(part.real, part.imaginary, array.data<Complex<double>>() + starts[block],
                           [](double re, double im) { return Complex<double>{re, im}; });
  });
  return array;
}

std::unique_ptr<Source> read_table(const InputFile& file, const Reading& reading) {
  const Workers& workers = reading.host.workers;
  TableLayout layout = layout_of(file, reading);
  std::vector<Part> parts;
  try {
    parts = read_parts(file, layout, workers);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kFile || reading.settings.table.mark) throw;
    const NumberStyle style = style_of(file, layout, workers);
    if (std::exchange(layout.style, style) == style) throw;
    parts = read_parts(file, layout, workers);
  }
  Index comment_lines = layout.comment_lines;
  Index empty_rows = 0;
  Index empty_at_end = 0;
  for (const Part& part : parts) {
    comment_lines += part.comment_lines;
    empty_rows += part.empty_rows;
    empty_at_end = part.empty_at_end + (part.real.empty() ? empty_at_end : 0);
  }
  for (const std::string& note : layout.notes) reading.note(file, note);
  if (empty_rows > empty_at_end)
    reading.note(file, fmt::format("skipped {} empty row(s) between the numbers.", empty_rows - empty_at_end));
  if (comment_lines > 0) reading.note(file, fmt::format("skipped {} comment line(s).", comment_lines));
  return loaded_source(join_parts(parts, std::count(layout.numeric.begin(), layout.numeric.end(), true), reading.host),
                       "table");
}

}  // namespace

// Blocks are cut at line ends, so a file with line ends inside quotes is mended first. Such a file gives itself away in
// its first lines, or by failing.
std::unique_ptr<Source> open_table(InputFile file, const Reading& reading) {
  std::optional<std::string> joined;
  if (without_quoted_line_ends(first_lines(file, kGrain))) joined = without_quoted_line_ends(file.contents());
  try {
    if (!joined) return read_table(file, reading);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(", line ") != std::string_view::npos && file.size() < file.limit() / 4)
      joined = without_quoted_line_ends(file.contents());
    if (!joined) throw;
  }
  return read_table(file.unpacked(file.name(), std::move(*joined)), reading);
}

}  // namespace gpukit::io
