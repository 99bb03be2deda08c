// MATLAB's version 7.3: HDF5 behind a header, with each variable's axes reversed and its class in an attribute.
// A damaged file can crash the HDF5 library, so a child process reads it and hands the arrays over as .npy.
#include <algorithm>
#include <utility>

#include "lib/io/arrays/binary.hpp"
#include "lib/io/arrays/mat.hpp"
#include "lib/io/arrays/npy.hpp"
#include "lib/io/arrays/sparse_builder.hpp"
#include "lib/io/hdf5/object.hpp"

namespace gpukit::io {
namespace {

constexpr Index kLongestListing = Index{64} << 20;  // a struct that holds itself would never end
constexpr const char* kClass = "MATLAB_class";
constexpr const char* kSparseRows = "MATLAB_sparse";
constexpr const char* kEmpty = "MATLAB_empty";  // the dataset then holds the shape

const Choices<DType>& classes() {
  static const Choices<DType> kClasses{
      {"double", DType::kFloat64}, {"single", DType::kFloat32}, {"logical", DType::kBool}, {"int8", DType::kInt8},
      {"int16", DType::kInt16},    {"int32", DType::kInt32},    {"int64", DType::kInt64},  {"uint8", DType::kUint8},
      {"uint16", DType::kUint16},  {"uint32", DType::kUint32},  {"uint64", DType::kUint64}};
  return kClasses;
}

std::optional<DType> class_type(const Hdf5Object& variable) {
  const auto found = std::ranges::find(classes(), variable.text(kClass), &Choices<DType>::value_type::first);
  return found != classes().end() ? std::optional(found->second) : std::nullopt;
}

// Adds a line for each variable: its path, its description, and the rows of a sparse one, parted by tabs.
void list(const Hdf5Object& group, const std::string& prefix, int depth, std::string& lines) {
  for (const std::string& name : group.children()) {
    if (name.starts_with('#') || printable(name) != name || std::ssize(lines) > kLongestListing) continue;
    const Hdf5Object variable = group.child(name);
    if (variable.is_group() && variable.text(kClass) == "struct" && depth < kDeepestStruct) {
      list(variable, prefix + name + "/", depth + 1, lines);
      variable.close();
      continue;
    }
    const Index rows = variable.is_group() ? variable.number(kSparseRows) : -1;
    std::string description = class_type(variable) && rows >= 0 ? "sparse" : "";
    if (const auto spec = class_type(variable) && !variable.is_group() ? variable.spec() : std::nullopt)
      description = variable.number(kEmpty) > 0
                        ? "empty"
                        : describe_extents({spec->shape.rbegin(), spec->shape.rend()}) + " " + variable.text(kClass);
    lines += fmt::format("{}{}\t{}\t{}\n", prefix, name, description, rows);
    variable.close();
  }
}

// Hands over a variable or, by its `part`, one of a sparse variable's three vectors.
void hand_over(const Hdf5Object& variable, const std::string& part, const InputFile& file, const Reserve& reserve) {
  const DType dtype = part.empty() || part == "data" ? class_type(variable).value() : DType::kInt64;
  std::optional<Hdf5Object> dataset = variable;
  if (!part.empty())
    dataset = std::ranges::count(variable.children(), part) > 0 ? std::optional(variable.child(part)) : std::nullopt;
  Spec spec = dataset ? dataset->spec().value() : Spec{dtype, {0}};
  if (part.empty() && variable.number(kEmpty) > 0 && spec.stored() <= kMaxRank) {
    spec.shape.resize(static_cast<size_t>(spec.stored()));
    std::exchange(dataset, std::nullopt)->read(DType::kInt64, spec.shape.data());
    if (spec.stored() > 0) file.reject("is a damaged MATLAB file.");
    std::ranges::reverse(spec.shape);
  }
  if (!is_complex(spec.dtype)) spec.dtype = dtype;
  file.admit(static_cast<double>(spec.bytes()));
  const std::string header = npy_header(spec);
  char* const values =
      std::ranges::copy(header, reinterpret_cast<char*>(reserve(std::ssize(header) + spec.bytes()))).out;
  if (dataset) dataset->read(spec.dtype, values);
}

}  // namespace

std::unique_ptr<Source> open_mat73(InputFile file, const Reading& reading) {
  load_hdf5(&file);
  const Workspace& host = reading.host;
  const std::string damaged = file.name() + " is a truncated or damaged MATLAB file.";
  const auto from_child = [&](const std::function<void(const Hdf5Object&, const Reserve&)>& work) {
    auto [bytes, size] = in_child([&](const Reserve& reserve) { work(Hdf5Object::open(file, damaged), reserve); },
                                  damaged, host.workers);
    return file.unpacked(file.name(), std::move(bytes), size);
  };
  InputFile listing = from_child([](const Hdf5Object& root, const Reserve& reserve) {
    std::string lines;
    list(root, "", 0, lines);
    std::ranges::copy(lines, reinterpret_cast<char*>(reserve(std::ssize(lines))));
  });
  const std::vector<std::string_view> cells = split(listing.contents(), "\t\n");
  std::vector<Member> members;
  for (size_t i = 0; i + 3 < cells.size(); i += 3) {
    members.push_back({std::string(cells[i]), std::string(cells[i + 1])});
    std::ranges::replace(members.back().name, '/', '.');
  }
  const size_t chosen = 3 * choose_member(members, "MATLAB 7.3", file, reading);
  const auto fetch = [&](const std::string& part) {
    InputFile npy = from_child([&](const Hdf5Object& root, const Reserve& reserve) {
      hand_over(root.child(std::string(cells[chosen])), part, file, reserve);
    });
    return open_npy(std::move(npy), reading.whole())->load(host);
  };
  const Index rows = to_index(cells[chosen + 2]).value_or(-1);
  Array array;
  if (rows < 0) {
    array = with_axes_reversed(fetch(""), host);
  } else {
    const Array offsets = fetch("jc");
    const Array values = fetch("data");
    const Spec spec{values.dtype(), {rows, offsets.spec.stored() - 1}, values.spec.stored()};
    admit_sparse(spec, file);
    array = from_compressed(spec, false, offsets, fetch("ir"), values, file, host);
  }
  return loaded_source(std::move(array), "MATLAB 7.3");
}

void write_mat73(const Writing& writing) {
  constexpr size_t kUserBlock = 512;
  load_hdf5();
  std::vector<Array> stored;  // an empty array is stored as its shape
  std::vector<DType> types;
  for (const NamedArray& member : writing.members) {
    Array& values = stored.emplace_back(to_column_major(member.array, writing.host));
    types.push_back(values.dtype());
    if (values.spec.stored() > 0) continue;
    const Shape shape(values.shape().rbegin(), values.shape().rend());
    values = writing.host.allocate({DType::kUint64, {std::ssize(shape)}});
    std::ranges::copy(shape, values.data<Index>());
  }
  const std::string failure =
      fmt::format("cannot write {}: HDF5 failed, perhaps for lack of memory.", writing.file.name());
  const auto write = [&](const Reserve& reserve) {
    const Hdf5Object root = Hdf5Object::create_in_memory(failure);
    for (size_t i = 0; i < stored.size(); ++i) {
      const DType dtype = types[i];
      const Hdf5Object variable = root.add(writing.members[i].name, stored[i]);
      variable.set(kClass, name_in(classes(), is_complex(dtype) ? floating_type(false, is_double(dtype)) : dtype));
      if (dtype == DType::kBool) variable.set("MATLAB_int_decode", 1);
      if (writing.members[i].array.spec.stored() == 0) variable.set(kEmpty, 1);
    }
    std::string head = mat_header("7.3", 2);
    head.resize(kUserBlock);
    root.copy_image(head, reserve);
  };
  try {
    const auto [bytes, size] = in_child(write, failure, writing.host.workers);
    writing.file.append(as_text({bytes.get(), static_cast<size_t>(size)}));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory) throw;
    fail(ErrorKind::kMemory, "cannot write {}: {}", writing.file.name(), error.what());
  }
}

}  // namespace gpukit::io
