#include "lib/ops/catalogue.hpp"

// Each operation's folder defines its declare_NAME().
#define GPUKIT_LIST(name)              \
  extern Declaration declare_##name(); \
  all.push_back(declare_##name())

namespace gpukit {

Catalogue make_catalogue() {
  Catalogue all;
  GPUKIT_LIST(matmul);
  GPUKIT_LIST(solve);
  GPUKIT_LIST(svd);
  GPUKIT_LIST(eig);
  GPUKIT_LIST(pca);
  GPUKIT_LIST(nearest);
  GPUKIT_LIST(transpose);
  GPUKIT_LIST(fft);
  GPUKIT_LIST(spectrogram);
  GPUKIT_LIST(psd);
  GPUKIT_LIST(filter);
  GPUKIT_LIST(resample);
  GPUKIT_LIST(convolve);
  GPUKIT_LIST(sobel);
  GPUKIT_LIST(rotate);
  GPUKIT_LIST(resize);
  GPUKIT_LIST(find);
  GPUKIT_LIST(median);
  GPUKIT_LIST(morph);
  GPUKIT_LIST(threshold);
  GPUKIT_LIST(label);
  GPUKIT_LIST(distance);
  GPUKIT_LIST(measure);
  GPUKIT_LIST(warp);
  GPUKIT_LIST(register);
  GPUKIT_LIST(combine);
  GPUKIT_LIST(debayer);
  GPUKIT_LIST(deconvolve);
  GPUKIT_LIST(overlay);
  GPUKIT_LIST(mandelbrot);
  GPUKIT_LIST(sparse_solve);
  GPUKIT_LIST(eval);
  GPUKIT_LIST(select);
  GPUKIT_LIST(sort);
  GPUKIT_LIST(scan);
  GPUKIT_LIST(histogram);
  GPUKIT_LIST(plot);
  GPUKIT_LIST(slice);
  GPUKIT_LIST(stack);
  GPUKIT_LIST(concat);
  GPUKIT_LIST(pad);
  GPUKIT_LIST(kernel);
  GPUKIT_LIST(gen);
  GPUKIT_LIST(convert);
  GPUKIT_LIST(info);
  GPUKIT_LIST(compare);
  return all;
}

}  // namespace gpukit
