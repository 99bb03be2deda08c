#include <algorithm>

#include "lib/io/arrays/npy.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kMostAxes = 64;  // as in NumPy
constexpr int kDeepest = 32;
constexpr size_t kMostFields = size_t{1} << 20;

// A Python string, word or sequence. A dictionary is its keys and values in turn.
struct Literal {
  std::string_view source;
  std::vector<Literal> items;

  [[nodiscard]] bool is_string() const { return source.ends_with('\'') || source.ends_with('"'); }
  [[nodiscard]] bool is_sequence() const { return source.starts_with('(') || source.starts_with('['); }
  [[nodiscard]] std::string_view text() const {
    const size_t quote = source.find_first_of("'\"");
    return is_string() ? source.substr(quote + 1, source.size() - quote - 2) : source;
  }
};

class HeaderParser {
 public:
  HeaderParser(std::string_view text, const InputFile& file) : rest_(text), file_(file), top_(parse(0)) {}

  [[nodiscard]] const Literal& value_of(std::string_view key) const {
    for (size_t i = 0; i + 1 < top_.items.size(); i += 2) {
      if (top_.items[i].text() == key) return top_.items[i + 1];
    }
    reject(fmt::format("it gives no '{}'", key));
  }

  [[nodiscard]] Shape shape_of(const Literal& literal) const {
    Shape shape;
    for (const Literal& item : literal.items) {
      const std::string_view extent = item.source;
      shape.push_back(to_index(extent.substr(0, extent.size() - (extent.ends_with('L') ? 1 : 0))).value_or(-1));
    }
    if (!literal.is_sequence() || shape.size() > kMostAxes ||
        std::ranges::any_of(shape, [](Index extent) { return extent < 0; }))
      reject(fmt::format("its shape is {}", excerpt(literal.source)));
    return shape;
  }

  // Nested records and arrays within a record are flattened, to names such as a.b and a[2].
  void add_fields(const Literal& type, const std::string& name, Record& record) const {
    if (++visited_ > kMostFields) reject("its elements have too many fields");
    if (type.is_string()) return add_field(type.text(), name, record);
    if (!type.is_sequence()) reject(fmt::format("its type is {}", excerpt(type.source)));
    for (const Literal& entry : type.items) {
      if (entry.items.size() < 2) reject(fmt::format("a field is {}", excerpt(entry.source)));
      const Literal& titled = entry.items[0].items.empty() ? entry.items[0] : entry.items[0].items.back();
      const std::string inner = (name.empty() ? "" : name + ".") + std::string(titled.text());
      if (inner.size() > 1024) reject("a field's name is too long");
      if (entry.items.size() == 2) {
        add_fields(entry.items[1], titled.text().empty() ? "" : inner, record);
        continue;
      }
      for (Index i = 0, count = element_count(shape_of(entry.items[2])); i < count; ++i)
        add_fields(entry.items[1], fmt::format("{}[{}]", inner, i), record);
    }
  }

  [[noreturn]] void reject(std::string_view what) const {
    file_.reject(fmt::format("has a damaged header: {}.", what));
  }

 private:
  void add_field(std::string_view written, const std::string& name, Record& record) const {
    const std::string_view code = written.substr(written.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O'))
      file_.reject("holds pickled Python objects, which are never opened. Save a numeric array.");
    const Index length = code.empty() ? -1 : to_index(code.substr(1, code.find('[') - 1)).value_or(-1);
    if (length < 0 || length > INT32_MAX) reject(fmt::format("its type is '{}'", excerpt(written)));
    const Index size = code[0] == 'U' ? 4 * length : length;
    const std::string unit(code.find('[') != std::string_view::npos ? split(code, "[]")[1] : "");
    if (code[0] != 'V' || !name.empty())  // anything but padding
      record.fields.push_back({name, code[0], size, record.size, written.starts_with('>'), unit});
    record.size += size;
  }

  Literal parse(int depth) {
    rest_ = trim(rest_);
    if (rest_.empty() || depth > kDeepest) reject("it is not a Python dictionary");
    const std::string_view start = rest_;
    Literal literal;
    if (rest_.starts_with("u'")) rest_.remove_prefix(1);  // Python 2
    if (const size_t bracket = std::string_view("([{").find(rest_[0]); bracket != std::string_view::npos) {
      for (rest_ = trim(rest_.substr(1)); !rest_.starts_with(")]}"[bracket]);) {
        literal.items.push_back(parse(depth + 1));
        rest_ = trim(rest_);
        if (rest_.starts_with(',') || rest_.starts_with(':')) rest_ = trim(rest_.substr(1));
      }
      rest_.remove_prefix(1);
    } else if (rest_[0] == '\'' || rest_[0] == '"') {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
      if (end >= rest_.size()) reject("a string in it has no end");
      rest_.remove_prefix(end + 1);
    } else {
      const size_t length = rest_.find_first_of(",:()[]{} '\"");
      if (length == 0 || length == std::string_view::npos) reject("it is not a Python dictionary");
      rest_.remove_prefix(length);
    }
    literal.source = start.substr(0, static_cast<size_t>(rest_.data() - start.data()));
    return literal;
  }

  std::string_view rest_;
  const InputFile& file_;
  Literal top_;
  mutable size_t visited_ = 0;
};

// Versions 1 and 2 are in Latin-1.
std::string to_utf8(std::string_view latin) {
  std::string text;
  for (const unsigned char c : latin) {
    if (c >= 0x80) text += static_cast<char>(0xc0 | c >> 6);
    text += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
  }
  return text;
}

}  // namespace

NpyHeader read_npy_header(const InputFile& file) {
  const std::string start = file.head(12);
  if (start.size() < 12) file.reject("is truncated: it ends within its header.");
  const int version = static_cast<unsigned char>(start[6]);
  if (!start.starts_with("\x93NUMPY")) file.reject("is not a NumPy array.");
  if (version < 1 || version > 3)
    file.reject(fmt::format("is of .npy version {}, but only 1 to 3 are known.", version));
  const Index prefix = version == 1 ? 10 : 12;
  const Index length = version == 1 ? read_number<std::uint16_t>(&start[8]) : read_number<std::uint32_t>(&start[8]);
  NpyHeader header{.offset = prefix + length};
  if (header.offset > std::min(file.size(), kLongestNpyHeader))
    file.reject("is truncated or damaged: it ends within its header.");

  const std::string text = version == 3 ? file.text(prefix, length) : to_utf8(file.text(prefix, length));
  const HeaderParser parser(text, file);
  parser.add_fields(parser.value_of("descr"), "", header.element);
  header.element.description = parser.value_of("descr").source;
  header.shape = parser.shape_of(parser.value_of("shape"));
  const std::string_view order = parser.value_of("fortran_order").source;
  if (order != "True" && order != "False") parser.reject("its order is neither True nor False");
  header.fortran_order = order == "True" && header.shape.size() > 1;
  return header;
}

std::string npy_header(std::string_view description, const Shape& shape) {
  constexpr size_t kAlignment = 64;
  std::string extents;
  for (const Index extent : shape) extents += fmt::format("{}, ", extent);
  extents.resize(extents.size() - std::min<size_t>(shape.size(), 2));  // a tuple of one keeps its comma
  std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}), }}", description, extents);
  const bool plain = text.size() < UINT16_MAX - kAlignment && std::ranges::all_of(text, isascii);
  text.append(kAlignment - 1 - ((plain ? 10 : 12) + text.size()) % kAlignment, ' ').push_back('\n');
  std::string header = std::string("\x93NUMPY") + (plain ? '\1' : '\3') + '\0';
  (plain ? put<std::uint16_t> : put<std::uint32_t>)(header, std::ssize(text));
  return header + text;
}

}  // namespace gpukit::io
