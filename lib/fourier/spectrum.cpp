#include "lib/fourier/spectrum.hpp"

#include <numbers>

namespace gpukit {

const Choices<FftWindow>& window_choices() {
  static const Choices<FftWindow> kChoices{{"none", FftWindow::kNone},
                                           {"hann", FftWindow::kHann},
                                           {"hamming", FftWindow::kHamming},
                                           {"blackman", FftWindow::kBlackman},
                                           {"bartlett", FftWindow::kBartlett}};
  return kChoices;
}

const Choices<FftPart>& part_choices() {
  static const Choices<FftPart> kChoices{{"complex", FftPart::kComplex}, {"real", FftPart::kReal},
                                         {"imag", FftPart::kImaginary},  {"magnitude", FftPart::kMagnitude},
                                         {"power", FftPart::kPower},     {"db", FftPart::kDecibels},
                                         {"phase", FftPart::kPhase}};
  return kChoices;
}

double window_weight(FftWindow window, Index position, Index length) {
  if (length == 1 || window == FftWindow::kNone) return 1;
  const double t = static_cast<double>(position) / static_cast<double>(length);
  const double wave = std::cos(2 * std::numbers::pi * t);
  switch (window) {
    case FftWindow::kHann: return 0.5 - 0.5 * wave;
    case FftWindow::kHamming: return 0.54 - 0.46 * wave;
    case FftWindow::kBlackman: return 0.42 - 0.5 * wave + 0.08 * (2 * wave * wave - 1);
    default: return 1 - std::abs(2 * t - 1);
  }
}

}  // namespace gpukit
