// What ImageJ, OME, MetaMorph, tifffile and GDAL say of a TIFF file in tags of their own.
#pragma once

#include "lib/io/codecs.hpp"
#include "lib/io/tiff/directories.hpp"

namespace gpukit::io {

constexpr int kGdalNoDataTag = 42113;

struct DeclaredStack {
  // A page of the stack. An OME set has pages in other files of the same folder.
  struct Plane {
    std::string file;  // empty for this one
    Index page = -1;   // negative if the header does not say where it is
  };

  Shape extents;              // of the axes before a page's own, none of them 1
  std::string dims;           // their letters
  std::vector<Plane> planes;  // empty if they are simply this file's pages, in order
  bool on_request = false;    // only :all takes it whole
};

// From the stored samples to what they measure.
struct Calibration {
  std::vector<std::vector<double>> polynomials;  // one for all channels, or one for each; lowest power first
  std::optional<double> no_data;
};

struct Declarations {
  DeclaredStack stack;
  Calibration calibration;
  bool imagej = false;       // a palette and "white is zero" then only say how to show the values
  bool geographic = false;   // tiles that are left out are then empty, not lost
  double inches_a_unit = 0;  // of ImageJ's resolution, if it names a length
};

bool is_geographic(const TiffDirectories& directories);

// `page` is the first page's Spec. Tells `reading` of what gpukit does not carry over.
Declarations read_declarations(const TiffDirectories& directories, const Spec& page, const InputFile& file,
                               const Reading& reading);

// The type that calibrated values take.
DType calibrated_type(const Calibration& calibration, DType stored);
Array calibrated(Array stored, const Calibration& calibration, Index channels, const Workspace& host);

}  // namespace gpukit::io
