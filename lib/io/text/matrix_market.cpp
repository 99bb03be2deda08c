// Reads Matrix Market: coordinate files as sparse matrices, array files as dense ones.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/io/arrays/binary.hpp"
#include "lib/io/arrays/sparse_builder.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/text/blocks.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr Index kEntryBlockBytes = Index{1} << 20;

enum class Symmetry : std::uint8_t { kGeneral, kSymmetric, kSkew, kHermitian };

bool is_content(std::string_view line) { return !trim(line).empty() && trim(line)[0] != '%'; }

template <class T>
bool differ(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return a.re != b.re || a.im != b.im;
  } else {
    return a != b;
  }
}

// The words of a block's lines. Each kind of word has a quick path for its plain form.
class Words {
 public:
  explicit Words(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  // Goes to the next word, past empty lines and comments.
  bool next_line() {
    while (at_ != end_ && (is_blank(*at_) || ends_line(*at_) || *at_ == '%'))
      at_ = *at_ == '%' ? std::find_if(at_, end_, ends_line) : at_ + 1;
    return at_ != end_;
  }

  void finish_line() {
    if (ends_line(*at_)) return;
    if (const std::string_view word = take(); !word.empty() && word[0] != '%')
      reject(fmt::format("'{}' is more than the banner lets a line hold", excerpt(word)));
    at_ = std::find_if(at_, end_, ends_line);
  }

  std::int32_t position(Index size) {
    const char* const begin = skip_blanks();
    Index position = take_digits();
    if (!at_word_end() || position < 1 || position > size) {
      at_ = begin;
      const std::string_view word = take();
      position = to_whole(word).value_or(0);
      if (position < 1 || position > size)
        reject(fmt::format("the index '{}' is not from 1 to {}", excerpt(word), size));
    }
    return static_cast<std::int32_t>(position - 1);
  }

  template <class T>
  T value() {
    if constexpr (kIsComplex<T>) {
      return {value<double>(), value<double>()};
    } else {
      const char* const begin = skip_blanks();
      if constexpr (std::is_floating_point_v<T>) {
        double plain = 0;
        at_ = fast_float::from_chars(begin, end_, plain).ptr;
        if (at_ != begin && at_word_end()) return plain;
        at_ = begin;
      }
      const std::string_view word = take();
      if constexpr (std::is_integral_v<T>) {
        if (const auto whole = to_whole<T>(word)) return *whole;
      } else if (const auto real = to_real(word)) {
        return *real;
      }
      reject(word.empty() ? "a value is missing"
                          : fmt::format("'{}' is not a number of the banner's type", excerpt(word)));
    }
  }

 private:
  // Some programs print every number as a real. A long double holds any 64-bit integer.
  template <class T = Index>
  static std::optional<T> to_whole(std::string_view word) {
    if (const auto whole = to_index(word); whole && std::in_range<T>(*whole)) return static_cast<T>(*whole);
    long double real = to_real(word).value_or(0.5);
    if (std::abs(real) >= 0x1p53L &&
        std::from_chars(word.begin() + (word[0] == '+' ? 1 : 0), word.end(), real).ptr != word.end())
      return std::nullopt;
    const bool fits = real >= std::numeric_limits<T>::min() && real <= std::numeric_limits<T>::max();
    return fits && real == std::rint(real) ? std::optional(static_cast<T>(real)) : std::nullopt;
  }

  // Up to 16 digits. The first eight are found and summed within one word, since a loop's end would be mispredicted.
  Index take_digits() {
    constexpr std::uint64_t kEach = 0x0101010101010101;
    if (end_ - at_ <= 16) return 0;
    const std::uint64_t digits = read_number<std::uint64_t>(at_) ^ '0' * kEach;
    const int count = std::countr_zero((((digits & 0x7f * kEach) + 0x76 * kEach) | digits) & 0x80 * kEach) / 8;
    if (count == 0) return 0;
    std::uint64_t sum = digits << (64 - 8 * count);
    sum = (10 * sum + (sum >> 8)) & 0x00ff00ff00ff00ff;
    sum = (100 * sum + (sum >> 16)) & 0x0000ffff0000ffff;
    sum = (10000 * sum + (sum >> 32)) & 0xffffffff;
    const char* const limit = at_ + 16;
    for (at_ += count; at_ < limit && *at_ >= '0' && *at_ <= '9'; ++at_) sum = 10 * sum + (*at_ - '0');
    return static_cast<Index>(sum);
  }

  [[nodiscard]] bool at_word_end() const { return is_blank(*at_) || ends_line(*at_); }

  const char* skip_blanks() {
    while (is_blank(*at_)) ++at_;
    return at_;
  }

  std::string_view take() {
    const char* const begin = skip_blanks();
    while (!at_word_end()) ++at_;
    return {begin, at_};
  }

  [[noreturn]] void reject(const std::string& what) const { throw Flaw{at_, ": " + what + "."}; }

  const char* at_;
  const char* end_;
};

class MatrixMarketSource final : public FileSource {
 public:
  MatrixMarketSource(InputFile file, const Reading& reading) : FileSource(std::move(file)) {
    for (Index bytes = InputFile::kHead; !read_header(first_lines(file_, bytes)); bytes *= 4) {
      if (bytes >= file_.size()) file_.reject("is truncated: it ends before its sizes.");
    }
    if (entries_ > file_.size() / 2)
      file_.reject(fmt::format("is truncated: it promises {} entries in {} bytes.", entries_, file_.size()));
    require_whole_last_number(file_);
    if (has_comments_) reading.leave_out("its comments");
    Spec spec{dtype_, vector_ ? Shape{rows_} : Shape{rows_, columns_}};
    if (coordinate_ && !vector_) spec = sparse_spec();
    file_.admit(static_cast<double>(spec.bytes() + (coordinate_ && vector_ ? sparse_spec().bytes() : 0)));
    set_spec(spec, "Matrix Market");
  }

  Array load(const Workspace& host) override {
    Array array = dtype_ == DType::kInt64    ? load_as<std::int64_t>(host)
                  : dtype_ == DType::kUint64 ? load_as<std::uint64_t>(host)
                  : is_complex(dtype_)       ? load_as<Complex<double>>(host)
                                             : load_as<double>(host);
    array.spec.shape = spec().shape;
    array.spec.metadata = spec().metadata;
    return array;
  }

 private:
  [[nodiscard]] Spec sparse_spec() const {
    return {dtype_, {rows_, columns_}, entries_ * (symmetry_ == Symmetry::kGeneral ? 1 : 2)};
  }

  // False if the text ends first.
  bool read_header(std::string_view text) {
    Lines lines(text);
    std::string_view line;
    try {
      while (lines.next(line) && trim(line).empty()) {
      }
      read_banner(lower_case(line));
      while (lines.next(line) && !is_content(line)) has_comments_ |= trim(line).size() > 1;
      if (!is_content(line)) return false;
      read_sizes(line);
    } catch (const Error& error) {
      fail(ErrorKind::kFile, "{}, line {}: {}{}.", file_.name(), lines.number(),
           is_content(line) ? "" : "in the banner, ", error.what());
    }
    body_ = std::min(std::ssize(text) - std::ssize(lines.rest()), file_.size());
    return true;
  }

  void read_banner(std::string_view words) {
    const Choices<Symmetry> symmetries{{"general", Symmetry::kGeneral},
                                       {"symmetric", Symmetry::kSymmetric},
                                       {"skew-symmetric", Symmetry::kSkew},
                                       {"hermitian", Symmetry::kHermitian}};
    take_word(words);
    vector_ = parse_choice<bool>({{"matrix", false}, {"vector", true}}, take_word(words));
    coordinate_ = parse_choice<bool>({{"coordinate", true}, {"array", false}}, take_word(words));
    std::string_view word = take_word(words);
    pattern_ = coordinate_ && word == "pattern";
    const bool unsaid = word.empty() || std::ranges::count(symmetries, word, &Choices<Symmetry>::value_type::first) > 0;
    dtype_ = pattern_ || unsaid ? DType::kFloat64
                                : parse_choice<DType>({{"real", DType::kFloat64},
                                                       {"double", DType::kFloat64},
                                                       {"complex", DType::kComplex128},
                                                       {"integer", DType::kInt64},
                                                       {"unsigned-integer", DType::kUint64}},
                                                      word);
    if (!unsaid) word = take_word(words);
    symmetry_ = word.empty() ? Symmetry::kGeneral : parse_choice(symmetries, word);
  }

  void read_sizes(std::string_view line) {
    const auto take_count = [&line](Index most) {
      const std::string_view word = take_word(line);
      const Index count = to_index(word).value_or(-1);
      if (count < 0 || count > most) refuse("the size '{}' is not a whole number from 0 to {}", excerpt(word), most);
      return count;
    };
    rows_ = take_count(INT32_MAX);
    columns_ = vector_ ? 1 : take_count(INT32_MAX);
    if (symmetry_ != Symmetry::kGeneral && rows_ != columns_)
      refuse("the banner declares a symmetry, but the matrix is not square");
    entries_ = coordinate_ ? take_count(INT64_MAX) : symmetry_ == Symmetry::kGeneral ? rows_ * columns_ : above(rows_);
    if (is_content(line)) refuse("'{}' is more than the banner lets a line hold", excerpt(trim(line)));
  }

  // The entries that a symmetric array file holds in the columns before this one.
  [[nodiscard]] Index above(Index column) const {
    return column * (rows_ - (symmetry_ == Symmetry::kSkew ? 1 : 0)) - column * (column - 1) / 2;
  }

  template <class T>
  [[nodiscard]] T mirrored(T value) const {
    if constexpr (std::is_integral_v<T>) {
      if (symmetry_ == Symmetry::kSkew && (std::is_signed_v<T> ? value == std::numeric_limits<T>::min() : value != 0))
        file_.reject("is skew-symmetric, but has an integer whose negative its type cannot hold.");
    }
    return symmetry_ == Symmetry::kSkew ? T{} - value : symmetry_ == Symmetry::kHermitian ? conjugate(value) : value;
  }

  void require_entries(Index found) const {
    if (found < entries_)
      file_.reject(fmt::format("is truncated: it ends after {} of its {} entries.", found, entries_));
    if (found > entries_) file_.reject(fmt::format("has more than the {} entries that its sizes promise.", entries_));
  }

  template <class T>
  Array load_as(const Workspace& host) const {
    if (!coordinate_) return load_array<T>(host);
    return vector_ ? to_dense(load_coordinates<T>(host), host) : load_coordinates<T>(host);
  }

  template <class T>
  Array load_coordinates(const Workspace& host) const {
    bool both_triangles = false;
    Array matrix = read_entries<T>(true, both_triangles, host);
    if (!both_triangles) return matrix;
    // Mirroring is right if no pair is stored twice. If all are, the file has the whole matrix already.
    Array stored = read_entries<T>(false, both_triangles, host);
    const Index* const offsets = stored.csr->offsets();
    const std::int32_t* const columns = stored.csr->columns();
    Index pairs = 0;
    Index unmatched = 0;
    for (Index row = 0; row < rows_; ++row) {
      for (Index k = offsets[row]; k < offsets[row + 1]; ++k) {
        const auto twin = std::equal_range(columns + offsets[columns[k]], columns + offsets[columns[k] + 1], row);
        if (columns[k] == row) continue;
        pairs += twin.second - twin.first;
        unmatched +=
            twin.first == twin.second || differ(stored.data<T>()[twin.first - columns], mirrored(stored.data<T>()[k]))
                ? 1
                : 0;
      }
    }
    if (pairs > 0 && unmatched > 0)
      file_.reject(
          "declares a symmetry, but has entries in both triangles that do not mirror each other. If it holds the whole "
          "matrix, its banner must say general.");
    return pairs > 0 ? std::move(stored) : std::move(matrix);
  }

  template <class T>
  Array read_entries(bool mirrors, bool& both_triangles, const Workspace& host) const {
    const TextBlocks blocks(file_, body_, kEntryBlockBytes);
    SparseBuilder<T> builder(sparse_spec(), blocks.count(), file_, host);
    std::atomic<Index> found = 0;
    std::atomic<int> triangles = 0;  // a bit for each
    blocks.parse(host.workers, [&](Index block, std::string_view text) {
      std::vector<Entry<T>> entries;
      entries.reserve(std::min<size_t>(text.size(), kEntryBlockBytes) / 12);
      Index lines = 0;
      int sides = 0;
      for (Words words(text); words.next_line(); words.finish_line(), ++lines) {
        const Entry<T> entry{words.position(rows_), vector_ ? 0 : words.position(columns_),
                             pattern_ ? make_number<T>(1) : words.value<T>()};
        entries.push_back(entry);
        if (symmetry_ == Symmetry::kGeneral || !mirrors || entry.row == entry.column) continue;
        sides |= entry.row < entry.column ? 1 : 2;
        entries.push_back({entry.column, entry.row, mirrored(entry.value)});
      }
      triangles |= sides;
      if (found.fetch_add(lines) + lines <= entries_) builder.add(block, entries);
    });
    require_entries(found);
    both_triangles = triangles == 3;
    return builder.finish();
  }

  // Column by column, from the diagonal down if symmetric. A line may hold several real values.
  template <class T>
  Array load_array(const Workspace& host) const {
    const TextBlocks blocks(file_, body_, kEntryBlockBytes);
    std::vector<std::vector<T>> parts(static_cast<size_t>(blocks.count()));
    std::atomic<Index> found = 0;
    blocks.parse(host.workers, [&](Index block, std::string_view text) {
      for (Words words(text); words.next_line();) parts[block].push_back(words.value<T>());
      found += std::ssize(parts[block]);
      if (found > entries_) require_entries(found);
    });
    require_entries(found);
    Array stored = host.allocate({dtype_, {entries_}});
    T* next = stored.data<T>();
    for (std::vector<T>& part : parts) next = std::ranges::copy(std::exchange(part, {}), next).out;
    if (symmetry_ == Symmetry::kGeneral) {
      stored.spec.shape = {columns_, rows_};
      return with_axes_reversed(stored, host);
    }
    Array square = host.allocate({dtype_, {rows_, rows_}});
    host.workers.for_ranges(rows_, grain_for(rows_), [&](Index begin, Index end) {
      for (Index column = begin; column < end; ++column) {
        const T* value = stored.data<T>() + above(column);
        square.data<T>()[column * (rows_ + 1)] = symmetry_ == Symmetry::kSkew ? T{} : *value++;
        for (Index row = column + 1; row < rows_; ++row, ++value) {
          square.data<T>()[row * rows_ + column] = *value;
          square.data<T>()[column * rows_ + row] = mirrored(*value);
        }
      }
    });
    return square;
  }

  Index body_ = 0;
  DType dtype_ = DType::kFloat64;
  bool vector_ = false;
  bool coordinate_ = false;
  bool pattern_ = false;
  bool has_comments_ = false;
  Symmetry symmetry_ = Symmetry::kGeneral;
  Index rows_ = 0;
  Index columns_ = 0;
  Index entries_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_matrix_market(InputFile file, const Reading& reading) {
  return std::make_unique<MatrixMarketSource>(std::move(file), reading);
}

}  // namespace gpukit::io
