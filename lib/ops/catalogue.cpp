#include "lib/ops/catalogue.hpp"

#include <algorithm>
#include <iterator>

// Each operation's folder defines its declare_NAME().
#define GPUKIT_LIST(name)              \
  extern Declaration declare_##name(); \
  topics.back().operations.push_back(declare_##name())

namespace gpukit {

std::vector<Topic> make_topics() {
  std::vector<Topic> topics;
  topics.push_back({"Matrices"});
  GPUKIT_LIST(matmul);
  GPUKIT_LIST(solve);
  GPUKIT_LIST(sparse_solve);
  GPUKIT_LIST(svd);
  GPUKIT_LIST(eig);
  GPUKIT_LIST(pca);
  GPUKIT_LIST(nearest);
  GPUKIT_LIST(transpose);

  topics.push_back({"Signals and spectra"});
  GPUKIT_LIST(fft);
  GPUKIT_LIST(spectrogram);
  GPUKIT_LIST(psd);
  GPUKIT_LIST(filter);
  GPUKIT_LIST(resample);

  topics.push_back({"Pictures"});
  GPUKIT_LIST(convolve);
  GPUKIT_LIST(sobel);
  GPUKIT_LIST(rotate);
  GPUKIT_LIST(resize);
  GPUKIT_LIST(find);
  GPUKIT_LIST(mandelbrot);

  topics.push_back({"Objects in pictures and volumes"});
  GPUKIT_LIST(median);
  GPUKIT_LIST(morph);
  GPUKIT_LIST(threshold);
  GPUKIT_LIST(label);
  GPUKIT_LIST(distance);
  GPUKIT_LIST(measure);
  GPUKIT_LIST(overlay);

  topics.push_back({"Aligning and stacking"});
  GPUKIT_LIST(warp);
  GPUKIT_LIST(register);
  GPUKIT_LIST(combine);
  GPUKIT_LIST(debayer);
  GPUKIT_LIST(deconvolve);

  topics.push_back({"Arrays and tables"});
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

  topics.push_back({"Files"});
  GPUKIT_LIST(gen);
  GPUKIT_LIST(convert);
  GPUKIT_LIST(info);
  GPUKIT_LIST(compare);

  topics.push_back({"Your own CUDA code"});
  GPUKIT_LIST(kernel);
  return topics;
}

Catalogue make_catalogue() {
  Catalogue all;
  for (Topic& topic : make_topics()) std::ranges::move(topic.operations, std::back_inserter(all));
  return all;
}

}  // namespace gpukit
