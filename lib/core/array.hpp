#pragma once

#include <memory>
#include <span>

#include "lib/core/memory.hpp"
#include "lib/core/spec.hpp"

namespace gpukit {

class Card;

// Where a sparse matrix's values stand: compressed rows, each with sorted columns and no duplicates.
struct Csr {
  Buffer offset_buffer;
  Buffer column_buffer;

  [[nodiscard]] Index* offsets() const { return reinterpret_cast<Index*>(offset_buffer.get()); }
  [[nodiscard]] std::int32_t* columns() const { return reinterpret_cast<std::int32_t*>(column_buffer.get()); }
};

// Contiguous row-major values, or those of a sparse matrix in the order of its Csr.
struct Array {
  Spec spec;
  Card* card = nullptr;  // where it lives; null for the host
  Buffer buffer;
  std::shared_ptr<const Csr> csr;

  template <class T = std::byte>
  T* data() {
    return reinterpret_cast<T*>(buffer.get());
  }
  template <class T = std::byte>
  [[nodiscard]] const T* data() const {
    return reinterpret_cast<const T*>(buffer.get());
  }
  [[nodiscard]] const Shape& shape() const { return spec.shape; }
  [[nodiscard]] DType dtype() const { return spec.dtype; }

  // One stored value of a host array of any type. For references and small arrays, not for fast loops.
  [[nodiscard]] Complex<double> at(Index index) const;
};

using SharedArray = std::shared_ptr<const Array>;

// Values that lie elsewhere, and must outlive the view.
inline Array borrowed(Spec spec, Card* card, const std::byte* data) {
  return {std::move(spec), card, Buffer(const_cast<std::byte*>(data), [](std::byte*) {})};
}

}  // namespace gpukit
