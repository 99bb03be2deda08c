// Reads Matrix Market: coordinate files as sparse matrices, array files as dense ones.
#include <algorithm>
#include <numeric>
#include <utility>

#include "lib/core/options.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/lines.hpp"

namespace gpukit::io {
namespace {

enum class Symmetry : std::uint8_t { kGeneral, kSymmetric, kSkew, kHermitian };

template <class T>
struct Entry {
  std::int32_t row;
  std::int32_t column;
  T value;
};

// Sorts each row, and sums duplicates in the order of the file.
template <class T>
Array compress(std::vector<Entry<T>> entries, Spec spec, const Workspace& host) {
  const Index rows = spec.shape[0];
  std::vector<Index> starts(static_cast<size_t>(rows) + 2);
  for (const Entry<T>& entry : entries) ++starts[static_cast<size_t>(entry.row) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Entry<T>> sorted(entries.size());
  for (const Entry<T>& entry : std::exchange(entries, {})) sorted[starts[entry.row + 1]++] = entry;

  std::vector<Index> offsets(static_cast<size_t>(rows) + 1);
  host.workers.for_ranges(rows, kGrain / 8, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const std::span line(sorted.begin() + starts[row], sorted.begin() + starts[row + 1]);
      if (!std::ranges::is_sorted(line, {}, &Entry<T>::column)) std::ranges::stable_sort(line, {}, &Entry<T>::column);
      Index& kept = offsets[row + 1];
      for (const Entry<T>& entry : line) {
        if (kept == 0 || line[kept - 1].column != entry.column) {
          line[kept++] = entry;
        } else if constexpr (std::is_integral_v<T>) {
          if (__builtin_add_overflow(line[kept - 1].value, entry.value, &line[kept - 1].value)) {
            fail(ErrorKind::kFile, "the duplicate entries in row {} overflow 64 bits when summed.", row + 1);
          }
        } else {
          line[kept - 1].value += entry.value;
        }
      }
    }
  });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  spec.nonzeros = offsets.back();
  Array matrix = host.allocate(spec);
  std::ranges::copy(offsets, matrix.csr->offsets());
  for (Index row = 0; row < rows; ++row) {
    for (Index k = offsets[row]; k < offsets[row + 1]; ++k) {
      const Entry<T>& entry = sorted[starts[row] + k - offsets[row]];
      matrix.csr->columns()[k] = entry.column;
      matrix.data<T>()[k] = entry.value;
    }
  }
  return matrix;
}

class MatrixMarketSource final : public FileSource {
 public:
  explicit MatrixMarketSource(InputFile file) : FileSource(std::move(file)), body_(file_.contents()) {
    const DType dtype = read_banner();
    std::string_view line = next_line(body_, "its sizes");
    rows_ = take_count(line);
    columns_ = vector_ ? 1 : take_count(line);
    if (symmetry_ != Symmetry::kGeneral && rows_ != columns_)
      reject(body_, "the banner declares a symmetry, but the matrix is not square");
    const Index triangle = rows_ * (rows_ + (symmetry_ == Symmetry::kSkew ? -1 : 1)) / 2;
    entries_ = coordinate_                       ? take_count(line, INT64_MAX)
               : symmetry_ == Symmetry::kGeneral ? rows_ * columns_
                                                 : triangle;
    finish_line(body_, line);
    if (entries_ > file_.size() / 2)
      file_.reject(fmt::format("is truncated: it promises {} entries in {} bytes.", entries_, file_.size()));
    Spec spec{dtype, vector_ ? Shape{rows_} : Shape{rows_, columns_}};
    if (coordinate_ && !vector_) spec.nonzeros = entries_ * (symmetry_ == Symmetry::kGeneral ? 1 : 2);
    set_spec(spec);
  }

  Array load(const Workspace& host) override {
    if (spec().dtype == DType::kInt64) return load_as<std::int64_t>(host);
    return is_complex(spec().dtype) ? load_as<Complex<double>>(host) : load_as<double>(host);
  }

 private:
  [[noreturn]] void reject(const Lines& at, std::string_view what) const {
    fail(ErrorKind::kFile, "{}, line {}: {}.", file_.name(), at.number(), what);
  }

  DType read_banner() {
    std::string_view first;
    while (body_.next(first) && trim(first).empty()) {
    }
    const std::string banner = lower_case(first);
    std::string_view words = banner;
    take_word(words);
    try {
      vector_ = parse_choice<bool>({{"matrix", false}, {"vector", true}}, take_word(words));
      coordinate_ = parse_choice<bool>({{"coordinate", true}, {"array", false}}, take_word(words));
      const std::string_view field = take_word(words);
      pattern_ = coordinate_ && field == "pattern";
      const DType dtype = pattern_ ? DType::kFloat64
                                   : parse_choice<DType>({{"real", DType::kFloat64},
                                                          {"double", DType::kFloat64},
                                                          {"complex", DType::kComplex128},
                                                          {"integer", DType::kInt64},
                                                          {"unsigned-integer", DType::kInt64}},
                                                         field);
      if (const std::string_view word = take_word(words); !word.empty()) {
        symmetry_ = parse_choice<Symmetry>({{"general", Symmetry::kGeneral},
                                            {"symmetric", Symmetry::kSymmetric},
                                            {"skew-symmetric", Symmetry::kSkew},
                                            {"hermitian", Symmetry::kHermitian}},
                                           word);
      }
      return dtype;
    } catch (const Error& error) {
      reject(body_, fmt::format("in the banner, {}", error.what()));
    }
  }

  static bool next_content(Lines& lines, std::string_view& line) {
    while (lines.next(line)) {
      line = trim(line);
      if (!line.empty() && line[0] != '%') return true;
    }
    return false;
  }

  std::string_view next_line(Lines& lines, std::string_view expected) const {
    std::string_view line;
    if (!next_content(lines, line))
      file_.reject(fmt::format("is truncated: it ends at line {}, before {}.", lines.number(), expected));
    return line;
  }

  void finish_line(const Lines& at, std::string_view rest) const {
    const std::string_view word = take_word(rest);
    if (!word.empty() && word[0] != '%')
      reject(at, fmt::format("'{}' is more than the banner lets a line hold", excerpt(word)));
  }

  Index take_count(std::string_view& line, Index most = INT32_MAX) const {
    const std::string_view word = take_word(line);
    const Index count = to_index(word).value_or(-1);
    if (count < 0 || count > most)
      reject(body_, fmt::format("the size '{}' is not a whole number from 0 to {}", excerpt(word), most));
    return count;
  }

  std::int32_t take_position(const Lines& at, std::string_view& line, Index size) const {
    const std::string_view word = take_word(line);
    const Index position = to_index(word).value_or(0);
    if (position < 1 || position > size)
      reject(at, fmt::format("the index '{}' is not from 1 to {}", excerpt(word), size));
    return static_cast<std::int32_t>(position - 1);
  }

  template <class T>
  T take_value(const Lines& at, std::string_view& line) const {
    if (pattern_) return make_number<T>(1);
    if constexpr (kIsComplex<T>) {
      return {take_value<double>(at, line), take_value<double>(at, line)};
    } else {
      const std::string_view word = take_word(line);
      if constexpr (std::is_integral_v<T>) {
        if (const auto value = to_index(word); value && *value != INT64_MIN) return *value;
      } else if (const auto value = to_real(word)) {
        return *value;
      }
      reject(at, word.empty() ? "a value is missing"
                              : fmt::format("'{}' is not a number of the banner's type", excerpt(word)));
    }
  }

  // Calls take(entry) for each entry, and for its mirror image where the symmetry gives one.
  template <class T, class Take>
  void read_entries(const Workspace& host, const Take& take) const {
    Lines lines = body_;
    const std::int32_t below = symmetry_ == Symmetry::kSkew ? 1 : 0;
    Entry<T> entry{below - 1, 0, {}};
    const std::string last = fmt::format("the last of its {} entries", entries_);
    bool triangles[2] = {};
    for (Index i = 0; i < entries_; ++i) {
      if (i % kGrain == 0) host.workers.check_cancelled();
      std::string_view line = next_line(lines, last);
      if (coordinate_) {
        entry.row = take_position(lines, line, rows_);
        if (!vector_) entry.column = take_position(lines, line, columns_);
      } else if (++entry.row == rows_) {  // column by column, from the diagonal down if symmetric
        ++entry.column;
        entry.row = symmetry_ == Symmetry::kGeneral ? 0 : entry.column + below;
      }
      entry.value = take_value<T>(lines, line);
      finish_line(lines, line);
      take(entry);
      if (symmetry_ == Symmetry::kGeneral || entry.row == entry.column) continue;
      triangles[entry.row < entry.column ? 1 : 0] = true;
      const T mirrored = symmetry_ == Symmetry::kSkew        ? T{} - entry.value
                         : symmetry_ == Symmetry::kHermitian ? conjugate(entry.value)
                                                             : entry.value;
      take(Entry<T>{entry.column, entry.row, mirrored});
    }
    if (std::string_view extra; next_content(lines, extra))
      reject(lines, fmt::format("there are more than the {} entries that the sizes promise", entries_));
    if (triangles[0] && triangles[1]) {
      host.log->note(file_.name() +
                     " declares a symmetry but has entries in both triangles. Each is mirrored, so a pair that is "
                     "stored twice counts double.");
    }
  }

  template <class T>
  Array load_as(const Workspace& host) const {
    if (spec().sparse()) {
      std::vector<Entry<T>> entries;
      entries.reserve(static_cast<size_t>(spec().stored()));
      read_entries<T>(host, [&](const Entry<T>& entry) { entries.push_back(entry); });
      return compress(std::move(entries), spec(), host);
    }
    Array dense = host.allocate(spec());
    host.zero(dense.data(), spec().bytes());
    read_entries<T>(host, [&](const Entry<T>& entry) {
      T& place = dense.data<T>()[entry.row * columns_ + entry.column];
      place = coordinate_ ? place + entry.value : entry.value;
    });
    return dense;
  }

  Lines body_;
  bool vector_ = false;
  bool coordinate_ = false;
  bool pattern_ = false;
  Symmetry symmetry_ = Symmetry::kGeneral;
  Index rows_ = 0;
  Index columns_ = 0;
  Index entries_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_matrix_market(InputFile file) {
  return std::make_unique<MatrixMarketSource>(std::move(file));
}

}  // namespace gpukit::io
