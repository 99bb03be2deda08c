// A FITS header's world coordinate systems: the main one, and the alternatives whose keywords end in a letter.
#pragma once

#include "lib/io/fits/header.hpp"

namespace gpukit::io {

// The cards that say where the pixels lie, as one text. Empty if there is no WCS.
std::string wcs_text(const FitsCards& cards);

// Makes the cards true of a result that lies so within their image. Returns false if a system had to be taken out.
bool move_wcs(FitsCards& cards, const Placement& placement);

// Axis letters and spacings as a linear WCS, and back.
void write_linear_wcs(const Spec& spec, FitsCards& cards);
void read_linear_wcs(const FitsCards& cards, Spec& spec);

}  // namespace gpukit::io
