// NumPy's .npy, versions 1 to 3: a magic string, a Python dictionary, and the values.
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/io/formats.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kMostAxes = 64;  // as in NumPy

// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key, const InputFile& file) {
  for (const char quote : {'\'', '"'}) {
    const size_t found = header.find(fmt::format("{0}{1}{0}", quote, key));
    if (found == std::string_view::npos) continue;
    const std::string_view rest = trim(header.substr(found + key.size() + 2));
    if (rest.starts_with(':') && rest.size() > 1) return trim(rest.substr(1));
  }
  file.reject(fmt::format("has a damaged header: it gives no '{}'.", key));
}

void read_type(std::string_view value, BinaryLayout& layout, const InputFile& file) {
  if (value.starts_with('[')) file.reject("holds a structured array. Save the field that you need by itself.");
  const std::string_view written = value.substr(1, value.find(value[0], 1) - 1);
  const std::string_view code = written.substr(written.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) file.reject("holds pickled Python objects, which are never opened. Save a numeric array.");
  const auto dtype = code.empty() ? std::nullopt : find_dtype(code[0], to_index(code.substr(1)).value_or(0));
  if (!dtype)
    file.reject(
        fmt::format("holds values of type '{}'. Save it as one of NumPy's usual number types.", excerpt(written)));
  layout.spec.dtype = *dtype;
  layout.big_endian = written.starts_with('>');
}

Shape read_shape(std::string_view value, const InputFile& file) {
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos)
    file.reject("has a damaged header: its shape is not a tuple.");
  Shape shape;
  for (std::string_view extent : split(value.substr(1, end - 1), ",")) {
    if (extent.empty()) continue;
    if (extent.ends_with('L')) extent.remove_suffix(1);  // Python 2
    shape.push_back(to_index(extent).value_or(-1));
    if (shape.back() < 0 || shape.size() > kMostAxes)
      file.reject(fmt::format("has a damaged header: its shape is {}.", excerpt(value.substr(0, end + 1))));
  }
  return shape;
}

}  // namespace

std::unique_ptr<Source> open_npy(InputFile file, Log& log) {
  constexpr Index kLongestHeader = Index{1} << 20;
  const std::string start = file.head(12);
  if (start.size() < 12) file.reject("is truncated: it ends within its header.");
  if (start[6] < 1 || start[6] > 3)
    file.reject(fmt::format("is of .npy version {}, but only 1 to 3 are known.", int{start[6]}));
  const size_t prefix = start[6] == 1 ? 10 : 12;
  Index length = 0;
  for (size_t i = prefix; i-- > 8;) length = length * 256 + static_cast<unsigned char>(start[i]);
  BinaryLayout layout{.offset = static_cast<Index>(prefix) + length};
  if (layout.offset > file.size() || length > kLongestHeader)
    file.reject("is truncated or damaged: it ends within its header.");

  const std::string header = file.head(layout.offset).substr(prefix);
  read_type(value_of(header, "descr", file), layout, file);
  layout.spec.shape = read_shape(value_of(header, "shape", file), file);
  const std::string_view order = value_of(header, "fortran_order", file);
  if (!order.starts_with("True") && !order.starts_with("False"))
    file.reject("has a damaged header: its order is neither True nor False.");
  layout.fortran_order = order.starts_with("True") && layout.spec.rank() > 1;
  return open_binary(std::move(file), layout, log);
}

std::string npy_header(const Spec& spec) {
  constexpr size_t kPrefix = 10;
  constexpr size_t kAlignment = 64;
  std::string extents;
  for (const Index extent : spec.shape) extents += fmt::format("{}, ", extent);
  extents.resize(extents.size() - std::min<size_t>(spec.rank(), 2));  // a tuple of one keeps its comma
  const Index size = size_of(spec.dtype);
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 size == 1 ? '|' : '<', kind_of(spec.dtype), size, extents);
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ').push_back('\n');
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace gpukit::io
