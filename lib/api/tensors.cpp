#include "lib/api/tensors.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "lib/arrays/permute.hpp"
#include "lib/core/text.hpp"
#include "lib/engine/transfer.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit::api {
namespace {

// NumPy's kind letter for each DLDataTypeCode, or a space. Booleans came after DLPack 0.6, so they have no name here.
constexpr std::string_view kKinds = "iuf  cb";

DType dtype_of(DLDataType type, const std::string& name) {
  const bool plain = type.code < kKinds.size() && type.lanes == 1 && type.bits % 8 == 0;
  if (const auto dtype = plain ? find_dtype(kKinds[type.code], type.bits / 8) : std::nullopt) return *dtype;
  refuse("{} has DLPack's type {} with {} bits and {}, which gpukit lacks. Convert it first.", name, type.code,
         type.bits, counted(type.lanes, "lane"));
}

template <class T>
Buffer unowned(T* values) {
  return {reinterpret_cast<std::byte*>(values), [](std::byte*) {}};
}

}  // namespace

DLDataType data_type_of(DType dtype) {
  return {static_cast<std::uint8_t>(kKinds.find(kind_of(dtype))), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<int> card_of(const DLTensor& tensor, const std::string& name) {
  const DLDeviceType type = tensor.device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return std::nullopt;
  if (type != kDLCUDA && type != kDLCUDAManaged)
    refuse("{} is neither on the host nor on an NVIDIA GPU. Copy it there.", name);
  return tensor.device.device_id;
}

CallersArray::CallersArray(const DLTensor& tensor, Card* card, const std::string& name)
    : dtype_(dtype_of(tensor.dtype, name)),
      card_(card),
      data_(static_cast<std::byte*>(tensor.data) + tensor.byte_offset) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) refuse("{} has no shape.", name);
  shape_.assign(tensor.shape, tensor.shape + tensor.ndim);
  if (std::ranges::any_of(shape_, [](Index extent) { return extent < 0; }))
    refuse("{} is {}, but no extent may be negative.", name, describe(shape_));
  if (element_count(shape_) > 0 && tensor.data == nullptr) refuse("{} is {}, but has no data.", name, describe(shape_));
  strides_ = strides_of(shape_);
  for (size_t axis = 0; axis < shape_.size() && tensor.strides != nullptr; ++axis) {
    if (shape_[axis] > 1) contiguous_ &= std::exchange(strides_[axis], tensor.strides[axis]) == tensor.strides[axis];
  }
}

bool CallersArray::is_plain(bool written) const {
  const std::uintptr_t alignment = card_ != nullptr ? 256 : written ? 64 : 16;
  return contiguous_ && element_count(shape_) > 0 && reinterpret_cast<std::uintptr_t>(data_) % alignment == 0;
}

std::pair<const std::byte*, const std::byte*> CallersArray::extent() const {
  if (element_count(shape_) == 0) return {};
  Index lowest = 0;
  Index highest = 1;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    (strides_[axis] < 0 ? lowest : highest) += (shape_[axis] - 1) * strides_[axis];
  return {data_ + lowest * size_of(dtype_), data_ + highest * size_of(dtype_)};
}

void CallersArray::copy_to(std::byte* to, const Shape& to_strides, const std::byte* from, const Shape& from_strides,
                           const Workspace& place) const {
  std::vector<StridedCopy::Axis> axes;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    axes.push_back({shape_[axis], from_strides[axis], to_strides[axis]});
  copy_strided(from, to, size_of(dtype_), axes, place);
  place.wait();
}

Array CallersArray::read(const Workspace& place) const {
  Spec spec{dtype_, shape_};
  if (dtype_ == DType::kUint8 || dtype_ == DType::kUint16) spec.metadata.levels.depth = dtype_;  // as for a file
  if (is_plain(false)) return view(std::move(spec));
  // A matrix in Fortran's order is transposed block by block, which is several times as quick.
  if (card_ == nullptr && spec.rank() == 2 && strides_ == Shape{1, shape_[0]} && spec.stored() > kGrain &&
      reinterpret_cast<std::uintptr_t>(data_) % 16 == 0) {
    Array copy = permuted(view({dtype_, {shape_[1], shape_[0]}}), std::vector<size_t>{1, 0}, place);
    copy.spec = spec;
    return copy;
  }
  Array copy = place.allocate(spec);
  copy_to(copy.data(), strides_of(shape_), data_, strides_, place);
  return copy;
}

void CallersArray::write(const Array& values, const Workspace& place, RunCounters& counters) const {
  if ((values.data() == data_ && contiguous_) || values.spec.stored() == 0) return;
  const Index bytes = values.spec.bytes();
  if (card_ == nullptr && contiguous_ && values.card != nullptr) {
    Array own = view({dtype_, shape_});
    return download(values, own, place.workers, counters);
  }
  // A result that is only its input may lie where it is to go.
  const auto [low, high] = extent();
  const bool overlaps = values.data() < high && low < values.data() + bytes;
  if (card_ == nullptr && contiguous_ && values.card == nullptr && (overlaps || bytes < Slot::kBytes)) {
    std::memmove(data_, values.data(), static_cast<size_t>(bytes));
    return;
  }
  Array moved;
  if (values.card != nullptr && (values.card != card_ || overlaps)) moved = download(values, place.on_host(), counters);
  if (card_ != nullptr && (moved.buffer || values.card == nullptr))
    moved = upload(moved.buffer ? moved : values, place, counters);
  if (card_ == nullptr && overlaps) std::copy_n(values.data(), bytes, (moved = place.allocate(values.spec)).data());
  copy_to(data_, strides_, moved.buffer ? moved.data() : values.data(), strides_of(shape_), place);
}

Array view_of_sparse(const gpukit_sparse& matrix, const std::string& name, const Workers& workers) {
  if (matrix.size < sizeof matrix || matrix.rows < 0 || matrix.columns < 0 || matrix.columns > INT32_MAX ||
      matrix.row_starts == nullptr)
    refuse("{} is not a valid sparse matrix of up to 2^31 - 1 columns. Check its size, its extents and its row starts.",
           name);
  const std::span starts(matrix.row_starts, static_cast<size_t>(matrix.rows + 1));
  if (starts[0] != 0 || !std::ranges::is_sorted(starts)) refuse("the row starts of {} do not ascend from 0.", name);
  if (starts.back() > 0 && (matrix.entry_columns == nullptr || matrix.values == nullptr))
    refuse("{} has no data.", name);
  workers.for_ranges(matrix.rows, 1 << 14, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      for (Index k = starts[row], last = -1; k < starts[row + 1]; last = matrix.entry_columns[k++]) {
        if (matrix.entry_columns[k] <= last || matrix.entry_columns[k] >= matrix.columns)
          refuse("row {} of {} has columns that are out of order, out of range, or there twice.", row, name);
      }
    }
  });
  return {{dtype_of(matrix.dtype, name), {matrix.rows, matrix.columns}, starts.back()},
          nullptr,
          unowned(matrix.values),
          std::make_shared<Csr>(Csr{unowned(matrix.row_starts), unowned(matrix.entry_columns)})};
}

void write_sparse(const Array& values, const gpukit_sparse& matrix) {
  if (!values.spec.sparse() || matrix.size < sizeof matrix || values.shape() != Shape{matrix.rows, matrix.columns} ||
      values.dtype() != dtype_of(matrix.dtype, "the matrix"))
    refuse("the result is {} {} and {}, which that matrix cannot hold.", describe(values.shape()),
           name_of(values.dtype()), values.spec.sparse() ? "sparse" : "dense");
  std::copy_n(values.csr->offsets(), matrix.rows + 1, matrix.row_starts);
  std::copy_n(values.csr->columns(), values.spec.stored(), matrix.entry_columns);
  std::copy_n(values.data(), values.spec.value_bytes(), static_cast<std::byte*>(matrix.values));
}

}  // namespace gpukit::api
