// Arrays as text: tables, Matrix Market, and the printed result.
#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/text/cells.hpp"

namespace gpukit::io {
namespace {

struct Style {
  bool widen = true;             // float32 gets the digits that give the same value in float64, as text is read back
  bool pair = false;             // a complex value is two words, not 1+2j
  bool marks_first_row = false;  // whole floats in it get a point, so that 0,1,2 does not read back as a header
};

template <class T>
void append_number(std::string& text, T value, Style style = {}) {
  if constexpr (kIsComplex<T>) {
    append_number(text, value.re, style);
    if (style.pair || !std::signbit(value.im) || std::isnan(value.im)) text += style.pair ? ' ' : '+';
    append_number(text, value.im, style);
    if (!style.pair) text += 'j';
  } else if constexpr (std::is_class_v<T>) {
    append_number(text, convert<float>(value), style);
  } else {
    std::array<char, 32> digits{};
    if constexpr (std::is_floating_point_v<T>) value = std::isnan(value) ? std::abs(value) : value;  // not "-nan"
    if constexpr (std::is_floating_point_v<T>) {  // 100000, not 1e+05: scripts count with these
      if (value == std::rint(value) && value != 0 && std::abs(value) < T{1e7})
        return append_number(text, static_cast<Index>(value));
    }
    const bool widen = std::is_same_v<T, float> && style.widen;
    text.append(digits.data(), (widen ? std::to_chars(digits.begin(), digits.end(), static_cast<double>(value))
                                      : std::to_chars(digits.begin(), digits.end(), value))
                                   .ptr);
  }
}

void append_element(std::string& text, const Array& array, Index index, Style style) {
  visit(array.dtype(), [&]<class T>(T) { append_number(text, array.data<T>()[index], style); });
}

// Formats items on all threads, a bounded number at a time, and writes them in order.
void write_items(Index count, OutputFile& file, const Workers& workers,
                 const std::function<void(std::string&, Index)>& append) {
  constexpr Index kPerTask = 16384;
  std::vector<std::string> texts(static_cast<size_t>(workers.threads()));
  for (Index first = 0; first < count; first += kPerTask * workers.threads()) {
    workers.for_ranges(std::min(count - first, kPerTask * workers.threads()), kPerTask, [&](Index begin, Index end) {
      std::string text;
      for (Index i = begin; i < end; ++i) append(text, first + i);
      texts[begin / kPerTask] = std::move(text);
    });
    for (std::string& text : texts) file.append(std::exchange(text, {}));
  }
}

// Null unless there is a name for each row.
const RowNames* row_names_of(const Spec& spec) {
  const RowNames* const rows = spec.metadata.row_names.get();
  return rows != nullptr && (spec.rank() == 1 || spec.rank() == 2) && std::ssize(rows->names) == spec.shape[0]
             ? rows
             : nullptr;
}

// A vector is a column. Past rank 2, an empty line parts one matrix from the next.
void write_rows(const Writing& writing, char separator, Style style) {
  const Array& array = writing.array;
  const size_t rank = array.spec.rank();
  const Index count = array.spec.stored();
  const Index width = rank > 1 ? array.shape().back() : 1;
  const Index matrix = rank > 2 ? width * array.shape()[rank - 2] : count;
  const RowNames* const rows = row_names_of(array.spec);
  bool could_be_header = style.marks_first_row && rows == nullptr && kind_of(array.dtype()) == 'f' && count > width;
  for (Index i = 0; could_be_header && i < width; ++i) {
    const double value = array.at(i).re;
    could_be_header = value == std::rint(value) && std::abs(value) < 1e7 &&
                      (i == 0 ? width > 1 || value == 0 : value > array.at(i - 1).re);
  }
  // Over further whole numbers, only years and 0,1,2 are suspected.
  const bool whole_below = could_be_header && array.at(width).re == std::rint(array.at(width).re);
  if (whole_below && array.at(0).re < 1800 && (array.at(0).re != 0 || width < 3)) could_be_header = false;
  write_items(count, writing.file, writing.host.workers, [&](std::string& text, Index i) {
    if (i > 0 && i % matrix == 0) text += '\n';
    for (const RowNames* column = i % width == 0 ? rows : nullptr; column != nullptr; column = column->second.get()) {
      const std::string& name = column->names[i / width];
      text += quoted_cell(is_number(name, separator) ? name : without_formula(name), separator, is_comment(name)) +
              separator;
    }
    append_element(text, array, i, style);
    if (i < width && could_be_header) text += ".0";
    text += (i + 1) % width == 0 ? '\n' : separator;
  });
}

// Those of the columns, after the titles of the rows' names.
std::vector<std::string> heading_names(const Spec& spec) {
  std::vector<std::string> names;
  for (const RowNames* rows = row_names_of(spec); rows != nullptr; rows = rows->second.get())
    names.push_back(rows->title);
  names.insert(names.end(), spec.metadata.columns.begin(), spec.metadata.columns.end());
  return names;
}

// The header is written so that it reads back as one: where a name could pass for a number, all are quoted.
void write_table(const Writing& writing, char separator) {
  const Spec& spec = writing.array.spec;
  const Index width = spec.rank() > 1 ? spec.shape.back() : 1;
  if (writing.settings.no_header || spec.rank() == 0 || std::ssize(spec.metadata.columns) != width)
    return write_rows(writing, separator, {.marks_first_row = true});
  const std::vector<std::string> names = heading_names(spec);
  const bool quoted = std::ranges::any_of(names, [&](const std::string& name) {
    return is_number(name, separator) || is_missing(name) || is_comment(name);
  });
  std::vector<std::string> cells;
  for (const std::string& name : names) cells.push_back(quoted_cell(without_formula(name), separator, quoted));
  writing.file.append(join(cells, {&separator, 1}) + "\n");
  write_rows(writing, separator, {});
}

// The first and last few positions along an axis, with -1 for the gap.
std::vector<Index> ends_of(Index size, Index each) {
  std::vector<Index> positions;
  for (Index i = 0; i < size; ++i) {
    if (i == each && size > 2 * each + 1) {
      positions.push_back(-1);
      i = size - each;
    }
    positions.push_back(i);
  }
  return positions;
}

void print_shortened(const Array& array, OutputFile& file) {
  const Index width = array.spec.rank() > 1 ? array.shape().back() : 1;
  std::string text;
  const auto add_line = [&](const std::function<std::string(Index)>& cell_in) {
    for (const Index column : ends_of(width, is_complex(array.dtype()) ? 2 : 3)) {
      text += fmt::format("{:>{}} ", column < 0 ? "..." : cell_in(column),
                          is_floating(array.dtype()) ? 3 * size_of(array.dtype()) : 6);
    }
    text.back() = '\n';
  };
  const std::vector<std::string>& names = array.spec.metadata.columns;
  if (std::ssize(names) == width) add_line([&](Index column) { return printable(names[column]); });
  for (const Index row : ends_of(array.spec.stored() / width, 8)) {
    add_line([&](Index column) {
      std::string cell = row < 0 ? "..." : "";
      if (row >= 0) append_element(cell, array, row * width + column, {.widen = false});
      return cell;
    });
  }
  file.append(text + fmt::format("[{}{} of {}; -o FILE keeps all of it]\n", describe_extents(array.shape()),
                                 array.spec.rank() == 1 ? " values" : "", name_of(array.dtype())));
}

}  // namespace

void write_csv(const Writing& writing) { write_table(writing, ','); }
void write_tsv(const Writing& writing) { write_table(writing, '\t'); }
void write_text(const Writing& writing) { write_table(writing, ' '); }

void print_array(const Writing& writing, bool on_terminal) {
  const Array& array = writing.array;
  OutputFile& file = writing.file;
  constexpr Index kMostInFull = 400;
  if (on_terminal && array.spec.stored() > kMostInFull) {
    if (!array.spec.sparse()) return print_shortened(array, file);
    file.append(fmt::format("... [a sparse {} matrix with {} entries; -o FILE.mtx keeps it]\n", describe(array.shape()),
                            array.spec.stored()));
  } else if (array.spec.sparse()) {
    write_matrix_market(writing);
  } else {
    if (on_terminal && !array.spec.metadata.columns.empty())
      file.append(printable(join(heading_names(array.spec), " ")) + "\n");
    write_rows(writing, ' ', {.widen = false});
  }
}

void write_matrix_market(const Writing& writing) {
  const Array& array = writing.array;
  const Index rows = array.spec.rank() > 0 ? array.shape()[0] : 1;
  const Index columns = array.spec.rank() > 1 ? array.shape()[1] : 1;
  const Index count = array.spec.stored();
  const bool sparse = array.spec.sparse();
  writing.file.append(fmt::format("%%MatrixMarket matrix {} {} general\n{} {}{}\n", sparse ? "coordinate" : "array",
                                  is_complex(array.dtype())         ? "complex"
                                  : is_floating(array.dtype())      ? "real"
                                  : array.dtype() == DType::kUint64 ? "unsigned-integer"
                                                                    : "integer",
                                  rows, columns, sparse ? fmt::format(" {}", count) : ""));
  write_items(count, writing.file, writing.host.workers, [&](std::string& text, Index i) {
    if (sparse) {
      const Index* const offsets = array.csr->offsets();
      append_number(text, std::upper_bound(offsets, offsets + rows, i) - offsets);
      append_number(text += ' ', array.csr->columns()[i] + 1);
      text += ' ';
    }
    append_element(text, array, sparse ? i : i % rows * columns + i / rows, {.pair = true});
    text += '\n';
  });
}

}  // namespace gpukit::io
