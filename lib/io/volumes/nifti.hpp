// The header of a NIfTI file, version 1 or 2. Its axes i, j and k are the array's last three, from the last.
#pragma once

#include <array>

#include "lib/core/file_header.hpp"
#include "lib/io/codecs.hpp"

namespace gpukit::io {

constexpr std::string_view kOrientationTitle = "the orientation in space";

// Rows x, y and z; columns i, j, k and the offset.
using VoxelMap = std::array<std::array<double, 4>, 3>;

struct NiftiHeader final : FileHeader {
  static constexpr Index kRgb = 128;  // data types that make an axis of channels
  static constexpr Index kRgba = 2304;

  bool version2 = false;
  bool big_endian = false;
  bool separate = false;  // the values are in a .img file

  // The fields, under the standard's names.
  std::array<Index, 8> dim{};
  std::array<double, 8> pixdim{};
  std::array<double, 3> intent_p{};
  std::array<double, 6> quatern{};  // b, c, d, and then the offsets
  VoxelMap srow{};
  Index intent_code = 0, datatype = 0, bitpix = 0, xyzt_units = 0, qform_code = 0, sform_code = 0;
  double vox_offset = 0, scl_slope = 1, scl_inter = 0, toffset = 0;
  std::string descrip, intent_name;

  static bool starts(std::string_view head);
  void read(const InputFile& file);
  [[nodiscard]] std::string bytes();  // with the four that say that no extension follows

  [[nodiscard]] bool has_channels() const { return datatype == kRgb || datatype == kRgba; }

  // The quaternion and pixdim as a map, and the other way. The second fails if the map shears.
  [[nodiscard]] VoxelMap qform() const;
  bool set_qform(const VoxelMap& map);

 private:
  template <class Visit>
  void for_fields(const Visit& visit);
};

// The codes of types and units.
const std::vector<std::pair<Index, DType>>& nifti_types();
const Choices<Index>& nifti_units();

}  // namespace gpukit::io
