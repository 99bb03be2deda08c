#pragma once

#include "lib/io/settings.hpp"

namespace gpukit::io {

// A spectrogram with labelled axes and a colour bar, as H x W x 3 bytes.
Array draw_chart(const Array& values, const Chart& chart, const OutputSettings& settings, const Workspace& host);

}  // namespace gpukit::io
