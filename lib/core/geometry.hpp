// Where an array's elements lie: along each axis, on paper, and within the array of the file that they came from.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace gpukit {

// Pixels an inch; 0 if unknown.
struct Resolution {
  double x = 0;
  double y = 0;

  [[nodiscard]] bool known() const { return x > 0 && y > 0 && x < 1e7 && y < 1e7; }
  bool operator==(const Resolution&) const = default;
};

// The centre of element i of an axis is at origin + i * spacing.
struct AxisScale {
  double spacing = 0;  // 0 if unknown; negative along an axis that runs against its coordinate
  double origin = 0;
  std::string unit;

  bool operator==(const AxisScale&) const = default;
};

struct FileHeader;

// A header's coordinates, such as a WCS, speak of the indices of its file's array. This maps the array's present
// indices to those, so that operations need not understand any header, and a writer can bring its own kind up to date.
struct Placement {
  std::shared_ptr<const FileHeader> header;  // null if there is none; the rest is then empty
  std::vector<double> first;                 // the file's index of element 0; NaN along an axis where that is lost
  std::vector<std::vector<double>> steps;    // for each axis, how the file's index changes from element to element

  // Of an array of `rank` axes that is as its file has it.
  static Placement of(std::shared_ptr<const FileHeader> header, size_t rank);

  [[nodiscard]] bool is_unmoved() const { return *this == of(header, first.size()); }

  // Whether the result's `axis` runs along the file's `source`, at least in part.
  [[nodiscard]] bool runs_along(size_t axis, size_t source) const { return steps[axis][source] != 0; }

  bool operator==(const Placement&) const = default;
};

struct Geometry {
  std::vector<AxisScale> scales;  // one for each axis; empty if no axis has a spacing
  Resolution resolution;
  Placement placement;

  [[nodiscard]] AxisScale scale(size_t axis) const { return axis < scales.size() ? scales[axis] : AxisScale(); }
  [[nodiscard]] bool has_spacing() const;

  bool operator==(const Geometry&) const = default;
};

}  // namespace gpukit
