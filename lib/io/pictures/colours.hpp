// ICC profiles, through Little CMS.
#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit::io {

// The kind of samples that a profile describes, such as "GRAY", "RGB " or "CMYK". Empty if it is no profile.
std::string_view colour_space_of(std::string_view profile);

// A picture of uint8 or uint16 in sRGB, by the perceptual intent. Grey stays grey, and channels behind the colours stay
// as they are. Empty if the profile is faulty.
std::optional<Array> in_srgb(const Array& picture, std::string_view profile, const Workspace& host);

// Inks, where 0 is none, and any further channels. Without a CMYK profile they are mixed by the plain formula.
Array cmyk_in_srgb(const Array& picture, std::string_view profile, const Workspace& host);

// The profile of CIE L*a*b* samples whose a and b have zero in the middle of their range.
std::string lab_profile();

// The profile that says what a PNG's gamma and chromaticities do. Empty if they are as good as sRGB's.
std::string profile_of(const PngColours& colours, bool grey);

}  // namespace gpukit::io
