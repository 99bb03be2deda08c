// What ImageJ, OME, MetaMorph, tifffile and GDAL say of a TIFF file in tags of their own.
#pragma once

#include <map>

#include "lib/io/codecs.hpp"
#include "lib/io/tiff/directories.hpp"

namespace gpukit::io {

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

  static constexpr Index kMostPlanes = Index{1} << 24;

  void add_axis(char letter, Index extent);  // unless it is 1
  [[nodiscard]] double count() const;
};

struct Declarations {
  DeclaredStack stack;
  Calibration calibration;
  bool imagej = false;                 // a palette and "white is zero" then only say how to show the values
  bool geographic = false;             // tiles that are left out are then empty, not lost
  double inches_a_unit = 0;            // of ImageJ's resolution, if it names a length
  std::map<char, AxisScale> scales;    // by letter
  std::shared_ptr<FileHeader> header;  // null if there is none
};

// `page` is the first page's Spec. Tells `reading` of what gpukit does not carry over.
Declarations read_declarations(const TiffDirectories& directories, const Spec& page, const InputFile& file,
                               const Reading& reading);

// Gives a stack or a page its spacings and its header.
void describe_axes(const Declarations& declared, Spec& spec);

}  // namespace gpukit::io
