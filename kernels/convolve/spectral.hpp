// The element-wise parts of a convolution by FFT. Each channel becomes a plane of rows x columns that holds the input
// with its border, and the weights become one more plane behind them.
#pragma once

#include "kernels/common/stencil.hpp"

namespace gpukit {

template <class Sample>
struct Pad {
  using T = Filtered<Sample>;
  Stencil stencil;
  Index rows;
  Index columns;
  const Sample* in;
  const T* weights;
  T* planes;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Stencil& s = stencil;
    const Index x = index % columns;
    const Index y = index / columns % rows;
    const Index plane = index / columns / rows;
    T value = 0;
    if (plane == s.channels) {
      if (y < s.rows && x < s.columns) value = weights[y * s.columns + x];
    } else if (y < s.out_height + s.rows - 1 && x < s.out_width + s.columns - 1) {
      const Index row = s.source_row(y + s.top);
      const Index sample = s.source_sample((x + s.left) * s.channels + plane);
      value = row == kOutside || sample == kOutside ? static_cast<T>(s.fill) : in[row * s.pitch() + sample];
    }
    planes[index] = value;
  }
};

// Multiplying by the conjugate spectrum correlates.
template <class T>
struct MultiplySpectra {
  Complex<T>* spectra;
  Index plane_size;
  Index channels;
  T scale;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Complex<T> factor = conjugate(spectra[channels * plane_size + index]) * scale;
    for (Index c = 0; c < channels; ++c) spectra[c * plane_size + index] = spectra[c * plane_size + index] * factor;
  }
};

template <class T>
struct Crop {
  Stencil stencil;
  Index rows;
  Index columns;
  const T* planes;
  T* out;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index pixel = index / stencil.channels;
    const Index channel = index - pixel * stencil.channels;
    out[index] = planes[(channel * rows + pixel / stencil.out_width) * columns + pixel % stencil.out_width];
  }
};

}  // namespace gpukit
