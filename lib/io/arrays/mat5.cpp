// MATLAB's level 5, of versions 5 to 7: tagged elements, each variable perhaps compressed as a whole.
// It is read here because matio returns wrong values for a truncated or damaged variable, without an error.
#include <algorithm>
#include <array>

#include "lib/io/arrays/mat.hpp"
#include "lib/io/arrays/sparse_builder.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

constexpr Index kMatHeader = 128;
constexpr Index kTag = 8;
constexpr Index kMatrix = 14;
constexpr Index kCompressed = 15;
constexpr Index kComplexFlag = 0x800;
constexpr Index kLogicalFlag = 0x200;

Index padded(Index size) { return divide_up(size, kTag) * kTag; }

struct Tag {
  Index type;
  Index size;
  Index end;  // the position of the next tag
};

// The elements of one variable, from first to last, whether it is compressed or not.
class Elements {
 public:
  Elements(const InputFile& file, Index start, const Workspace& host)
      : file_(file), host_(host), big_endian_(file.text(kMatHeader - 2, 1) == "M"), start_(start) {
    const Tag outer = tag();
    file_end_ = start + kTag + outer.size;
    if (file_end_ > file.size()) file.reject("is truncated.");
    if (outer.type == kCompressed) inflater_.emplace(file, start + kTag, file_end_);
    position_ = 0;
  }

  [[nodiscard]] Index file_end() const { return file_end_; }
  [[nodiscard]] Index position() const { return position_; }
  [[noreturn]] void reject() const { file_.reject("is a damaged MATLAB file."); }

  // Up to four bytes of data share the eight of their tag.
  Tag tag() {
    const Index first = word();
    if (first >> 16 > 4) reject();
    if (first >> 16 != 0) return {first & 0xffff, first >> 16, position_ + 4};
    const Index size = word();
    return {first, size, position_ + padded(size)};
  }

  void skip_to(Index position) {
    if (position < position_) reject();
    padding_ = 0;
    if (!inflater_) position_ = position;
    std::vector<std::byte> skipped(static_cast<size_t>(std::min(position - position_, kGrain)));
    while (position_ < position)
      read(std::span(skipped).first(std::min(skipped.size(), static_cast<size_t>(position - position_))));
  }

  // The next element. One of `as_bytes_if` bytes is taken as bytes, whatever its tag says.
  Array values(Index most_bytes = INT64_MAX, Index as_bytes_if = -1) {
    const Tag next = tag();
    constexpr Index kUtf8 = 16;
    const auto type = next.type == kUtf8 || next.size == as_bytes_if ? DType::kUint8 : type_of_element(next.type);
    if (!type || next.size > most_bytes) reject();
    const DType dtype = *type;
    const auto size = static_cast<double>(next.size);
    if (next.size > kGrain) file_.admit(size, size / (inflater_ ? kBestDeflateRatio : 1));
    Array array = host_.allocate({dtype, {next.size / size_of(dtype)}});
    const std::span bytes(array.data(), static_cast<size_t>(array.spec.bytes()));
    read(bytes);
    if (big_endian_) swap_bytes(bytes, size_of(dtype));
    padding_ = next.end - position_;
    return array;
  }

  // Reading to the end is what checks the checksum.
  void finish() {
    std::vector<std::byte> rest(kGrain);
    while (inflater_ && inflater_->read(rest) == kGrain) {
      host_.workers.check_cancelled();
      file_.admit(static_cast<double>(position_ += kGrain));
    }
  }

  // The last element's padding may be missing from a file, so it is passed over only on the way to another.
  void align() { skip_to(position_ + padding_); }

 private:
  Index word() {
    align();
    std::array<std::byte, 4> bytes{};
    read(bytes);
    return read_number<std::uint32_t>(bytes.data(), big_endian_);
  }

  void read(std::span<std::byte> bytes) {
    host_.workers.check_cancelled();
    if (!inflater_) file_.read(start_ + position_, bytes);
    if (inflater_ && inflater_->read(bytes) < std::ssize(bytes)) reject();
    position_ += std::ssize(bytes);
  }

  const InputFile& file_;
  const Workspace& host_;
  bool big_endian_;
  Index start_;
  Index file_end_ = 0;
  Index position_ = 0;
  Index padding_ = 0;
  std::optional<Inflater> inflater_;
};

struct Variable {
  Index start;     // in the file, of the top variable that this is or lies in
  Index position;  // among that one's elements, of the values
  Spec spec;
};

class Listing {
 public:
  Listing(const InputFile& file, const Workspace& host) {
    for (Index start = kMatHeader; start < file.size();) {
      Elements elements(file, start, host);
      add(elements, start, "", 0);
      start = elements.file_end();
    }
  }

  std::vector<Member> members;
  std::vector<Variable> variables;

 private:
  static std::string text_of(const Array& bytes) { return std::string(bytes_of(bytes)); }

  // Returns where the variable ends.
  Index add(Elements& elements, Index start, std::string name, int depth) {
    const Tag matrix = elements.tag();
    if (matrix.type != kMatrix) elements.reject();
    if (matrix.size == 0) return matrix.end;
    const Array flags = elements.values(kTag);
    if (flags.spec.stored() == 0) elements.reject();
    const auto kind = convert<Index>(flags.at(0).re);
    constexpr Index kOpaqueClass = 17;  // strings, tables and other objects, which have no extents
    Shape shape;
    if ((kind & 0xff) != kOpaqueClass) {
      const Array extents = elements.values(4 * 64);
      for (Index i = 0; i < extents.spec.stored(); ++i) shape.push_back(convert<Index>(extents.at(i).re));
      if (shape.empty() || std::ranges::min(shape) < 0) elements.reject();
    }
    name += text_of(elements.values(InputFile::kHead));
    if (name.empty()) return matrix.end;  // the workspace of objects and function handles
    elements.align();
    if ((kind & 0xff) == kStructClass && element_count(shape) == 1 && depth < kDeepestStruct) {
      add_fields(elements, start, name, depth);
      return matrix.end;
    }
    const auto stored = type_of_class(kind & 0xff);
    Spec spec{variable_type(stored.value_or(DType::kFloat64), (kind & kComplexFlag) != 0, (kind & kLogicalFlag) != 0),
              shape};
    if ((kind & 0xff) == kSparseClass) spec.nonzeros = 0;
    members.push_back({name, stored ? fmt::format("{} {}", describe_extents(shape), name_of(spec.dtype)) : ""});
    variables.push_back({start, elements.position(), spec});
    return matrix.end;
  }

  void add_fields(Elements& elements, Index start, const std::string& name, int depth) {
    const Array length = elements.values(4);
    const auto step = length.spec.stored() > 0 ? convert<size_t>(length.at(0).re) : 0;
    const std::string names = text_of(elements.values(Index{1} << 20));
    if (step == 0 && !names.empty()) elements.reject();
    Index end = 0;
    for (size_t at = 0; at < names.size(); at += step) {
      if (at > 0) elements.skip_to(end);
      const std::string field = names.substr(at, std::min<size_t>(step, 256));
      end = add(elements, start, name + "." + field.substr(0, field.find('\0')), depth + 1);
    }
  }
};

Array load_variable(const Variable& variable, const InputFile& file, const Workspace& host) {
  Elements elements(file, variable.start, host);
  elements.skip_to(variable.position);
  Spec spec = variable.spec;
  const auto values = [&](Index count, Index as_bytes_if) {
    const auto part = [&] {
      Array array = elements.values(INT64_MAX, as_bytes_if);
      if (spec.sparse()) array.spec.shape[0] = std::min(array.shape()[0], count);  // there may be room for more
      return array;
    };
    Array real = part();
    auto imaginary = is_complex(spec.dtype) ? std::optional(part()) : std::nullopt;
    elements.finish();
    return join_parts(std::move(real), std::move(imaginary), spec.dtype, count, file, host);
  };
  if (!spec.sparse()) return to_row_major(values(spec.stored(), -1), spec.shape, host);
  const Array rows = elements.values();
  const Array offsets = elements.values();
  if (offsets.spec.stored() == 0) elements.reject();
  const Index count =
      std::clamp<Index>(convert<Index>(offsets.at(offsets.spec.stored() - 1).re), 0, rows.spec.stored());
  spec.nonzeros = count;
  admit_sparse(spec, file);
  // MATLAB writes a logical matrix's values as bytes, under the tag of doubles.
  return from_compressed(spec, false, offsets, rows, values(count, spec.dtype == DType::kBool ? count : -1), file,
                         host);
}

std::string tag_for(DType dtype, Index size) {
  std::string bytes;
  put<std::uint32_t>(bytes, element_type_of(dtype));
  put<std::uint32_t>(bytes, size);
  return bytes;
}

}  // namespace

std::unique_ptr<Source> open_mat(InputFile file, const Reading& reading) {
  if (looks_like_mat4(file.head(InputFile::kHead))) return open_mat4(std::move(file), reading);
  const Listing listing(file, reading.host);
  const Variable& variable = listing.variables[choose_member(listing.members, "MATLAB", file, reading)];
  if (variable.spec.sparse()) return loaded_source(load_variable(variable, file, reading.host), "MATLAB");
  const auto count = static_cast<double>(variable.spec.stored());
  file.admit(static_cast<double>(variable.spec.bytes()), count / kBestDeflateRatio);
  return lazy_source(variable.spec, "MATLAB",
                     [variable, kept = std::make_shared<InputFile>(std::move(file))](const Workspace& host) {
                       return load_variable(variable, *kept, host);
                     });
}

static void write_variable(const NamedArray& variable, const Writing& writing) {
  const Spec& spec = variable.array.spec;
  const Array values = to_column_major(variable.array, writing.host);
  const Index parts = is_complex(spec.dtype) ? 2 : 1;
  const DType dtype = parts == 2 ? floating_type(false, is_double(spec.dtype)) : values.dtype();
  std::string head = tag_for(DType::kUint32, kTag);
  put<std::uint64_t>(head,
                     class_of(dtype) | (parts == 2 ? kComplexFlag : 0) | (dtype == DType::kBool ? kLogicalFlag : 0));
  head += tag_for(DType::kInt32, 4 * std::ssize(values.shape()));
  for (size_t axis = values.spec.rank(); axis-- > 0;) put<std::int32_t>(head, values.shape()[axis]);
  head.resize(static_cast<size_t>(padded(std::ssize(head))));
  const std::string& name = variable.name;
  head += tag_for(DType::kInt8, std::ssize(name)) + name;
  head.resize(static_cast<size_t>(padded(std::ssize(head))));

  const Index size = values.spec.bytes() / parts;
  std::string start;
  put<std::uint32_t>(start, kMatrix);
  put<std::uint32_t>(start, std::ssize(head) + parts * (kTag + padded(size)));
  writing.file.append(start + head);
  std::string apart(static_cast<size_t>(parts == 2 ? size : 0), '\0');
  for (Index part = 0, word = size_of(dtype); part < parts; ++part) {
    for (Index at = 0; at < std::ssize(apart); at += word)
      std::copy_n(values.data<char>() + 2 * at + part * word, word, &apart[at]);
    writing.file.append(tag_for(dtype, size));
    writing.file.append(parts == 2 ? apart : bytes_of(values));
    writing.file.append(std::string(static_cast<size_t>(padded(size) - size), '\0'));
  }
}

void write_mat(const Writing& writing) {
  const auto is_too_large = [](const NamedArray& variable) {
    constexpr Index kLargestVariable = INT32_MAX - 1024;
    const Spec& spec = variable.array.spec;
    return spec.bytes() * (spec.dtype == DType::kFloat16 ? 2 : 1) > kLargestVariable ||
           std::ranges::any_of(spec.shape, [](Index extent) { return extent > INT32_MAX; });
  };
  if (std::ranges::any_of(writing.members, is_too_large)) return write_mat73(writing);
  writing.file.append(mat_header("5.0", 1));
  for (const NamedArray& variable : writing.members) write_variable(variable, writing);
}

}  // namespace gpukit::io
