// Between the caller's arrays and gpukit's.
#pragma once

#include "lib/api/gpukit.h"
#include "lib/engine/report.hpp"

namespace gpukit::api {

DLDataType data_type_of(DType dtype);

// The index of its GPU; empty if it is on the host.
std::optional<int> card_of(const DLTensor& tensor, const std::string& name);

// A caller's dense array, whose values stay where they are.
class CallersArray {
 public:
  // `card` is the one that it lies on. Refuses a type that gpukit lacks.
  CallersArray(const DLTensor& tensor, Card* card, const std::string& name);

  [[nodiscard]] Card* card() const { return card_; }
  [[nodiscard]] bool holds(const Spec& spec) const { return spec.dtype == dtype_ && spec.shape == shape_; }

  // Whether it is contiguous, and aligned as a step's loops may assume. They assume more of what they write.
  [[nodiscard]] bool is_plain(bool written) const;

  // The addresses from its lowest byte to past its highest.
  [[nodiscard]] std::pair<const std::byte*, const std::byte*> extent() const;

  // Only if it is plain.
  [[nodiscard]] Array view(Spec spec) const { return borrowed(std::move(spec), card_, data_); }

  // For both, `place` is where the caller's array lies. The first gives a view if it can, and otherwise a copy.
  [[nodiscard]] Array read(const Workspace& place) const;
  void write(const Array& values, const Workspace& place, RunCounters& counters) const;

 private:
  void copy_to(std::byte* to, const Shape& to_strides, const std::byte* from, const Shape& from_strides,
               const Workspace& place) const;

  DType dtype_;
  Shape shape_;
  Shape strides_;  // in elements
  bool contiguous_ = true;
  Card* card_;
  std::byte* data_;
};

// A view of the caller's matrix. Refuses indices that are out of order or out of range.
Array view_of_sparse(const gpukit_sparse& matrix, const std::string& name, const Workers& workers);

void write_sparse(const Array& values, const gpukit_sparse& matrix);

}  // namespace gpukit::api
