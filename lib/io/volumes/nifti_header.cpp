#include <algorithm>

#include "lib/io/files/scanner.hpp"
#include "lib/io/volumes/nifti.hpp"

namespace gpukit::io {
namespace {

constexpr std::int32_t kNifti1Bytes = 348;
constexpr std::int32_t kNifti2Bytes = 540;
constexpr std::string_view kNifti2Magic{"n+2\0\r\n\x1a\n", 8};
constexpr size_t kDescriptionLength = 80;
constexpr size_t kIntentLength = 16;

}  // namespace

const std::vector<std::pair<Index, DType>>& nifti_types() {
  using enum DType;
  static const std::vector<std::pair<Index, DType>> kTypes{{2, kUint8},
                                                           {4, kInt16},
                                                           {8, kInt32},
                                                           {16, kFloat32},
                                                           {32, kComplex64},
                                                           {64, kFloat64},
                                                           {256, kInt8},
                                                           {512, kUint16},
                                                           {768, kUint32},
                                                           {1024, kInt64},
                                                           {1280, kUint64},
                                                           {1792, kComplex128},
                                                           {NiftiHeader::kRgb, kUint8},
                                                           {NiftiHeader::kRgba, kUint8}};
  return kTypes;
}

const Choices<Index>& nifti_units() {
  static const Choices<Index> kUnits{{"m", 1}, {"mm", 2}, {"um", 3}, {"s", 8}, {"ms", 16}, {"us", 24}, {"Hz", 32}};
  return kUnits;
}

// Calls visit(member, a value of its stored type, its offset) for each field that is a number.
template <class Visit>
void NiftiHeader::for_fields(const Visit& visit) {
  const auto field = [&](auto& member, auto first_type, size_t first, auto second_type, size_t second, size_t i = 0) {
    version2 ? visit(member, second_type, second + i * sizeof second_type)
             : visit(member, first_type, first + i * sizeof first_type);
  };
  const auto reals = [&](std::span<double> members, size_t first, size_t second) {
    for (size_t i = 0; i < members.size(); ++i) field(members[i], float{}, first, double{}, second, i);
  };
  for (size_t i = 0; i < dim.size(); ++i) field(dim.at(i), std::int16_t{}, 40, Index{}, 16, i);
  reals(intent_p, 56, 80);
  field(intent_code, std::int16_t{}, 68, std::int32_t{}, 504);
  field(datatype, std::int16_t{}, 70, std::int16_t{}, 12);
  field(bitpix, std::int16_t{}, 72, std::int16_t{}, 14);
  reals(pixdim, 76, 104);
  field(vox_offset, float{}, 108, Index{}, 168);
  reals({&scl_slope, 1}, 112, 176);
  reals({&scl_inter, 1}, 116, 184);
  field(xyzt_units, std::uint8_t{}, 123, std::int32_t{}, 500);
  reals({&toffset, 1}, 136, 216);
  field(qform_code, std::int16_t{}, 252, std::int32_t{}, 344);
  field(sform_code, std::int16_t{}, 254, std::int32_t{}, 348);
  reals(quatern, 256, 352);
  for (size_t row = 0; row < srow.size(); ++row) reals(srow.at(row), 280 + 16 * row, 400 + 32 * row);
}

bool NiftiHeader::starts(std::string_view head) {
  const auto has = [&](std::int32_t size, size_t at, char version) {
    return std::ssize(head) >= size && head[at] == 'n' && (head[at + 1] == '+' || head[at + 1] == 'i') &&
           head[at + 2] == version &&
           (read_number<std::int32_t>(head.data()) == size || read_number<std::int32_t>(head.data(), true) == size);
  };
  return has(kNifti1Bytes, 344, '1') || has(kNifti2Bytes, 4, '2');
}

void NiftiHeader::read(const InputFile& file) {
  const std::string head = file.head(kNifti2Bytes);
  big_endian = head[0] == 0;
  version2 = read_number<std::int32_t>(head.data(), big_endian) == kNifti2Bytes;
  separate = head[version2 ? 5 : 345] == 'i';
  for_fields([&]<class Member, class Stored>(Member& member, Stored, size_t at) {
    member = static_cast<Member>(read_number<Stored>(&head[at], big_endian));
  });
  const auto text = [&](size_t at, size_t length) {
    return head.substr(at, std::min(head.find('\0', at) - at, length));
  };
  descrip = text(version2 ? 240 : 148, kDescriptionLength);
  intent_name = text(version2 ? 508 : 328, kIntentLength);
}

std::string NiftiHeader::bytes() {
  const std::int32_t size = version2 ? kNifti2Bytes : kNifti1Bytes;
  std::string head(static_cast<size_t>(size) + 4, '\0');
  vox_offset = static_cast<double>(head.size());
  write_number(head.data(), size);
  for_fields(
      [&]<class Stored>(auto& member, Stored, size_t at) { write_number(&head[at], static_cast<Stored>(member)); });
  (version2 ? kNifti2Magic : "n+1").copy(&head[version2 ? 4 : 344], kNifti2Magic.size());
  descrip.copy(&head[version2 ? 240 : 148], kDescriptionLength);
  intent_name.copy(&head[version2 ? 508 : 328], kIntentLength);
  return head;
}

// pixdim[0] is -1 where k runs against the quaternion's third axis.
VoxelMap NiftiHeader::qform() const {
  const auto [b, c, d, x, y, z] = quatern;
  const double a = std::sqrt(std::max(0.0, 1 - b * b - c * c - d * d));
  VoxelMap map{{{a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c), x},
                {2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b), y},
                {2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c, z}}};
  for (auto& row : map) {
    for (size_t axis = 0; axis < 3; ++axis) row.at(axis) *= pixdim.at(axis + 1) * (axis == 2 && pixdim[0] < 0 ? -1 : 1);
  }
  return map;
}

bool NiftiHeader::set_qform(const VoxelMap& map) {
  constexpr double kSlightShear = 1e-4;
  NiftiHeader own = *this;
  VoxelMap r = map;
  for (size_t axis = 0; axis < 3; ++axis) {
    own.pixdim.at(axis + 1) = std::hypot(r[0].at(axis), r[1].at(axis), r[2].at(axis));
    for (auto& row : r) row.at(axis) /= own.pixdim.at(axis + 1);
  }
  const double determinant = r[0][0] * (r[1][1] * r[2][2] - r[1][2] * r[2][1]) -
                             r[0][1] * (r[1][0] * r[2][2] - r[1][2] * r[2][0]) +
                             r[0][2] * (r[1][0] * r[2][1] - r[1][1] * r[2][0]);
  own.pixdim[0] = determinant < 0 ? -1 : 1;
  for (auto& row : r) row[2] *= own.pixdim[0];
  // Each row of this is the quaternion times four times one of its parts. The one with the largest part is the surest.
  const std::array<std::array<double, 4>, 4> products{
      {{1 + r[0][0] + r[1][1] + r[2][2], r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]},
       {r[2][1] - r[1][2], 1 + r[0][0] - r[1][1] - r[2][2], r[0][1] + r[1][0], r[0][2] + r[2][0]},
       {r[0][2] - r[2][0], r[0][1] + r[1][0], 1 - r[0][0] + r[1][1] - r[2][2], r[1][2] + r[2][1]},
       {r[1][0] - r[0][1], r[0][2] + r[2][0], r[1][2] + r[2][1], 1 - r[0][0] - r[1][1] + r[2][2]}}};
  size_t best = 0;
  for (size_t i = 1; i < 4; ++i) best = products.at(i).at(i) > products.at(best).at(best) ? i : best;
  const std::array<double, 4>& q = products.at(best);
  const double length = std::copysign(std::hypot(std::hypot(q[0], q[1]), q[2], q[3]), q[0]);
  own.quatern = {q[1] / length, q[2] / length, q[3] / length, map[0][3], map[1][3], map[2][3]};
  const VoxelMap again = own.qform();
  for (size_t i = 0; i < 9; ++i) {
    if (!(std::abs(again.at(i / 3).at(i % 3) - map.at(i / 3).at(i % 3)) <= kSlightShear * own.pixdim.at(i % 3 + 1)))
      return false;
  }
  pixdim = own.pixdim;
  quatern = own.quatern;
  return true;
}

}  // namespace gpukit::io
