// Charts of a matrix or a spectrogram, with a colour bar.
#pragma once

#include "lib/arrays/regions.hpp"
#include "lib/core/chart.hpp"
#include "lib/io/charts/canvas.hpp"
#include "lib/io/pictures/tone.hpp"

namespace gpukit::io {

// Takes the array part by part, and keeps only a value for each pixel.
class HeatMap {
 public:
  explicit HeatMap(const Spec& spec);

  void add(const Region& part, const Workers& workers);
  void draw(Canvas& canvas, const Tone& tone, const Workspace& host);

 private:
  Spec spec_;
  const Chart& chart_;
  PageArea area_;
  std::vector<double> pixels_;
};

}  // namespace gpukit::io
