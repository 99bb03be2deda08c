// From the numbers that a file stores to what they measure: its scaling, and its marks for missing values.
#pragma once

#include <cmath>

#include "lib/device/workspace.hpp"

namespace gpukit::io {

class InputFile;
struct Reading;

struct Calibration {
  std::vector<std::vector<double>> polynomials;  // one for all channels, or one for each; lowest power first
  std::vector<double> missing;                   // stored values that mean "no data"
  double lowest = -HUGE_VAL;                     // so do those outside these two
  double highest = HUGE_VAL;

  // Does nothing for a scale of 1 and an offset of 0.
  void set_scaling(double scale, double offset);

  [[nodiscard]] bool has_gaps() const { return !missing.empty() || lowest > -HUGE_VAL || highest < HUGE_VAL; }
  [[nodiscard]] bool empty() const { return polynomials.empty() && !has_gaps(); }
};

// The Spec of the calibrated values, with notes on what was applied. Under --stored, it empties the calibration.
Spec calibrated_spec(Spec stored, Calibration& calibration, const InputFile& file, const Reading& reading);

// `from` starts at a pixel's first channel. `to` takes the type of calibrated_spec().
void calibrate(const Calibration& calibration, DType stored, const std::byte* from, std::byte* to, Index count);

Array calibrated(Array stored, const Calibration& calibration, const Workspace& host);

// Adds half the range of integers of `size` bytes to each, which turns signed ones into unsigned ones and back.
void flip_signs(std::span<std::byte> integers, Index size);

}  // namespace gpukit::io
