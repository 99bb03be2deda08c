#pragma once

#include "kernels/cast/convert.hpp"

namespace gpukit {

// Real values whose type is known only at run time. The branch is the same for all threads, so it costs little.
struct Elements {
  const void* data;
  DType type;

  GPUKIT_PORTABLE double operator[](Index i) const {
    switch (type) {
      case DType::kUint8: return as<std::uint8_t>(i);
      case DType::kUint16: return as<std::uint16_t>(i);
      case DType::kFloat32: return as<float>(i);
      case DType::kBool: return as<Bool>(i);
      case DType::kInt8: return as<std::int8_t>(i);
      case DType::kInt16: return as<std::int16_t>(i);
      case DType::kInt32: return as<std::int32_t>(i);
      case DType::kInt64: return as<std::int64_t>(i);
      case DType::kUint32: return as<std::uint32_t>(i);
      case DType::kUint64: return as<std::uint64_t>(i);
      case DType::kFloat16: return as<Half>(i);
      default: return as<double>(i);
    }
  }

 private:
  template <class T>
  [[nodiscard]] GPUKIT_PORTABLE double as(Index i) const {
    return convert<double>(static_cast<const T*>(data)[i]);
  }
};

}  // namespace gpukit
