#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit::cuda {

// For library calls that NaN and infinity would spoil. Takes a floating array on the card, and waits.
void decline_unless_finite(const Array& array, const Workspace& workspace, std::string_view reason);

}  // namespace gpukit::cuda
