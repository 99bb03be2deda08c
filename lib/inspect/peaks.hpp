// What a card could do at best, and why a measured rate may fall short of it.
#pragma once

#include "lib/inspect/bandwidth.hpp"

namespace gpukit {

// A GPU's facts, followed by its core counts and peak rates. What cannot be known is left empty.
Facts with_peaks(Facts facts);

// These take such facts, with the link as it was under load.
bool link_is_degraded(const Facts& card);
std::string describe_link(const Facts& card);

struct Appraisal {
  double share = NAN;  // of the peak
  std::string reason;  // if the share is remarkable
};

Appraisal appraise(const Transfer& transfer, double gb_per_s, const Facts& card);

}  // namespace gpukit
