// A Target on the CPU, a run of values at a time.
#pragma once

#include "kernels/common/target.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {

// Where to compute the outputs from `first` on: in their place, unless they have to be rounded.
template <class T>
T* place_for(const Target& target, Index first, T* spare) {
  return target.rounds() ? spare : static_cast<T*>(target.data) + first;
}

// Call after place_for(): rounds the values into the target, unless they were computed there.
template <class T>
void round_into(const Target& target, Index first, const T* values, Index count) {
  const auto round = [&]<class Level>(Level* levels) {
    vectorised([=] {
      // Local copies, since a store of a byte might change a capture for all the compiler knows.
      Level* __restrict const out = levels + first;
      const T* __restrict const in = values;
      const Index length = count;
      unsigned clipped = 0;
      for (Index i = 0; i < length; ++i) out[i] = to_level<Level>(in[i], clipped);
      target.add_clipped(clipped);
    });
  };
  if (target.type == DType::kUint8) round(static_cast<std::uint8_t*>(target.data));
  if (target.type == DType::kUint16) round(static_cast<std::uint16_t*>(target.data));
}

}  // namespace gpukit
