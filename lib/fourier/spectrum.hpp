// What the commands that make spectra have in common: windows, and the parts of a complex value.
#pragma once

#include "kernels/fft/stages.hpp"
#include "lib/model/options.hpp"

namespace gpukit {

enum class FftWindow : std::uint8_t { kNone, kHann, kHamming, kBlackman, kBartlett };

const Choices<FftWindow>& window_choices();
const Choices<FftPart>& part_choices();

// The windows are periodic, as SciPy's are.
double window_weight(FftWindow window, Index position, Index length);

}  // namespace gpukit
