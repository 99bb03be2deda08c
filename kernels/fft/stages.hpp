// What happens to each element before and after the transform proper. The CPU and the GPU run the same functions.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

enum class FftPart : std::uint8_t { kComplex, kReal, kImaginary, kMagnitude, kPower, kDecibels, kPhase };

template <class T>
GPUKIT_PORTABLE T real_valued(Complex<T> value, FftPart part) {
  switch (part) {
    case FftPart::kImaginary: return value.im;
    case FftPart::kMagnitude: return magnitude(value);
    case FftPart::kPower: return squared_magnitude(value);
    case FftPart::kDecibels: return 20 * std::log10(magnitude(value));
    case FftPart::kPhase: return std::atan2(value.im, value.re);
    default: return value.re;
  }
}

template <class T>
GPUKIT_PORTABLE void store_part(void* out, Index index, Complex<T> value, FftPart part) {
  if (part == FftPart::kComplex) {
    static_cast<Complex<T>*>(out)[index] = value;
  } else {
    static_cast<T*>(out)[index] = real_valued(value, part);
  }
}

// How the positions of one array map to those of another: position j reads (j + shift) mod from, if j < from.
struct Remap {
  struct Axis {
    Index from = 1;
    Index to = 1;
    Index shift = 0;
    Index window = -1;  // where this axis's weights start, if it has any
    bool transformed = false;
  };

  int rank = 0;
  Axis axes[kMaxRank];
  bool identity = true;
};

// Pads, cuts, unshifts and windows the input, and makes it complex.
template <class T>
struct Gather {
  Remap remap;
  int halved_axis = -1;  // the input holds half of this axis; the rest follows from Hermitian symmetry
  const T* window = nullptr;
  const void* in = nullptr;
  bool complex_in = false;
  void* out = nullptr;
  bool complex_out = true;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Complex<T> value = remap.identity ? load(index) : fetch(index);
    if (complex_out) {
      static_cast<Complex<T>*>(out)[index] = value;
    } else {
      static_cast<T*>(out)[index] = value.re;
    }
  }

  [[nodiscard]] GPUKIT_PORTABLE Complex<T> load(Index index) const {
    return complex_in ? static_cast<const Complex<T>*>(in)[index] : Complex<T>{static_cast<const T*>(in)[index], 0};
  }

  [[nodiscard]] GPUKIT_PORTABLE Complex<T> fetch(Index index) const {
    bool mirrored = false;
    if (halved_axis >= 0) {
      Index rest = index;
      for (int a = remap.rank - 1; a > halved_axis; --a) rest /= remap.axes[a].to;
      mirrored = rest % remap.axes[halved_axis].to > remap.axes[halved_axis].to / 2;
    }
    Index source = 0;
    Index stride = 1;
    T weight = 1;
    for (int a = remap.rank - 1; a >= 0; --a) {
      const Remap::Axis& axis = remap.axes[a];
      Index j = index % axis.to;
      index /= axis.to;
      if (mirrored && axis.transformed && j != 0) j = axis.to - j;
      if (j >= axis.from) return {0, 0};
      if (axis.window >= 0) weight *= window[axis.window + j];
      j += axis.shift;
      source += (j < axis.from ? j : j - axis.from) * stride;
      stride *= axis.from;
    }
    const Complex<T> value = load(source) * weight;
    return mirrored ? conjugate(value) : value;
  }
};

// Cuts, shifts and scales the transform, and takes the part asked for. Works in place if nothing moves.
template <class T>
struct Finish {
  Remap remap;
  T scale = 1;
  FftPart part = FftPart::kComplex;
  const Complex<T>* in = nullptr;
  void* out = nullptr;

  GPUKIT_PORTABLE void operator()(Index index) const {
    store_part(out, index, in[remap.identity ? index : source(index)] * scale, part);
  }

  [[nodiscard]] GPUKIT_PORTABLE Index source(Index index) const {
    Index offset = 0;
    Index stride = 1;
    for (int a = remap.rank - 1; a >= 0; --a) {
      const Remap::Axis& axis = remap.axes[a];
      const Index j = index % axis.to + axis.shift;
      index /= axis.to;
      offset += (j < axis.from ? j : j - axis.from) * stride;
      stride *= axis.from;
    }
    return offset;
  }
};

}  // namespace gpukit
