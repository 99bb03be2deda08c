// Arrays as text: tables, Matrix Market, and the printed result.
#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/io/codecs.hpp"

namespace gpukit::io {
namespace {

struct Style {
  bool widen = true;  // float32 gets the digits that give the same value in float64, as text is read back
  bool pair = false;  // a complex value is two words, not 1+2j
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

// A vector is a column. Past rank 2, an empty line parts one matrix from the next.
void write_rows(const Writing& writing, char separator, Style style) {
  const Array& array = writing.array;
  const size_t rank = array.spec.rank();
  const Index count = array.spec.stored();
  const Index width = rank > 1 ? array.shape().back() : 1;
  const Index matrix = rank > 2 ? width * array.shape()[rank - 2] : count;
  write_items(count, writing.file, writing.host.workers, [&](std::string& text, Index i) {
    if (i > 0 && i % matrix == 0) text += '\n';
    append_element(text, array, i, style);
    text += (i + 1) % width == 0 ? '\n' : separator;
  });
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
  for (const Index row : ends_of(array.spec.stored() / width, 8)) {
    for (const Index column : ends_of(width, is_complex(array.dtype()) ? 2 : 3)) {
      std::string cell = row < 0 || column < 0 ? "..." : "";
      if (cell.empty()) append_element(cell, array, row * width + column, {.widen = false});
      text += fmt::format("{:>{}} ", cell, is_floating(array.dtype()) ? 4 * size_of(array.dtype()) * 3 / 4 : 6);
    }
    text.back() = '\n';
  }
  file.append(text +
              fmt::format("[{} of {}; -o FILE keeps all of it]\n", describe(array.shape()), name_of(array.dtype())));
}

}  // namespace

void write_csv(const Writing& writing) { write_rows(writing, ',', {}); }
void write_tsv(const Writing& writing) { write_rows(writing, '\t', {}); }
void write_text(const Writing& writing) { write_rows(writing, ' ', {}); }

void print_array(const Writing& writing, bool shorten) {
  const Array& array = writing.array;
  OutputFile& file = writing.file;
  constexpr Index kMostInFull = 400;
  if (shorten && array.spec.stored() > kMostInFull) {
    if (!array.spec.sparse()) return print_shortened(array, file);
    file.append(fmt::format("... [a sparse {} matrix with {} entries; -o FILE.mtx keeps it]\n", describe(array.shape()),
                            array.spec.stored()));
  } else if (array.spec.sparse()) {
    write_matrix_market(writing);
  } else {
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
                                  is_complex(array.dtype())    ? "complex"
                                  : is_floating(array.dtype()) ? "real"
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
