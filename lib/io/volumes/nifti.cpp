// Reads and writes NIfTI. X is the fastest axis, so the array is (T)ZYX. It is never turned to another orientation.
#include "lib/io/volumes/nifti.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "lib/io/arrays/binary.hpp"
#include "lib/io/headers.hpp"

namespace gpukit::io {
namespace {

constexpr Index kSpaceUnitBits = 0x07;
constexpr Index kTimeUnitBits = 0x38;
constexpr Index kAlignedToAnatomy = 2;  // the code of a map that says no more of its origin

std::string nifti_unit(Index code) {
  const auto found = std::ranges::find(nifti_units(), code, &Choices<Index>::value_type::second);
  return found != nifti_units().end() ? found->first : "";
}

std::optional<VoxelMap> map_in_use(const NiftiHeader& header) {
  return header.sform_code > 0 ? header.srow : header.qform_code > 0 ? std::optional(header.qform()) : std::nullopt;
}

double length_of_step(const VoxelMap& map, size_t number) {
  return std::hypot(map[0].at(number), map[1].at(number), map[2].at(number));
}

// The part of an axis's step that is at right angles to the axes before it. The product of the three is a voxel's
// volume.
double height_of_step(VoxelMap map, size_t number) {
  for (size_t earlier = 0; earlier < number; ++earlier) {
    const double square = std::pow(length_of_step(map, earlier), 2);
    for (size_t later = earlier + 1; later <= number; ++later) {
      double product = 0;
      for (const auto& row : map) product += row.at(earlier) * row.at(later);
      for (auto& row : map) row.at(later) -= row.at(earlier) * product / square;
    }
  }
  return length_of_step(map, number);
}

// As after a scan with a tilted gantry, or a turn of voxels that are not cubes.
bool is_sheared(const VoxelMap& map, size_t number) {
  return height_of_step(map, number) < 0.999 * length_of_step(map, number);
}

// An axis has an origin only if it runs along its own coordinate.
AxisScale nifti_scale(const NiftiHeader& header, size_t number) {
  const double spacing = header.pixdim.at(number + 1);
  if (number > 3 || !std::isfinite(spacing) || spacing == 0) return {};
  if (number == 3)
    return {spacing, std::isfinite(header.toffset) ? header.toffset : 0, nifti_unit(header.xyzt_units & kTimeUnitBits)};
  AxisScale scale{std::abs(spacing), 0, nifti_unit(header.xyzt_units & kSpaceUnitBits)};
  if (const std::optional<VoxelMap> map = map_in_use(header)) {
    if (is_sheared(*map, number)) return {height_of_step(*map, number), 0, scale.unit};
    const auto& row = map->at(number);
    if (row.at((number + 1) % 3) == 0 && row.at((number + 2) % 3) == 0 && std::isfinite(row[3]))
      scale = {std::copysign(scale.spacing, row.at(number)), row[3], scale.unit};
  }
  return scale;
}

void describe_nifti(NiftiHeader& header) {
  header.entries = {{"descrip", header.descrip},       {"intent_code", header.intent_code},
                    {"qform_code", header.qform_code}, {"sform_code", header.sform_code},
                    {"scl_slope", header.scl_slope},   {"scl_inter", header.scl_inter}};
  const std::optional<VoxelMap> map = map_in_use(header);
  if (!map) return;
  FactList rows;
  for (const auto& row : *map) {
    rows.items.emplace_back(FactList{{row.begin(), row.end()}});
    header.coordinates += fmt::format("{} ", fmt::join(row, " "));
  }
  header.entries.emplace_back("affine", rows);
  header.coordinates_title = kOrientationTitle;
}

Spec nifti_spec(const NiftiHeader& header, const InputFile& file) {
  const auto type = std::ranges::find(nifti_types(), header.datatype, &std::pair<Index, DType>::first);
  if (type == nifti_types().end())
    file.reject(fmt::format("has NIfTI's data type {}, which gpukit does not read.", header.datatype));
  const Index rank = header.dim[0];
  if (rank < 1 || rank > 7 ||
      std::any_of(&header.dim[1], &header.dim[1] + rank, [](Index extent) { return extent < 1; }))
    file.reject("is a damaged NIfTI file: its sizes are not valid.");
  Spec spec{type->second};
  std::string letters;
  for (auto number = static_cast<size_t>(rank); number-- > 0;) {
    spec.shape.push_back(header.dim.at(number + 1));
    spec.metadata.geometry.scales.push_back(nifti_scale(header, number));
    letters += "XYZTC??"[number];
  }
  if (header.has_channels()) {
    spec.shape.push_back(header.datatype == NiftiHeader::kRgb ? 3 : 4);
    spec.metadata.geometry.scales.emplace_back();
    letters += 'C';
  }
  set_letters(spec, letters);
  spec.metadata.alpha = header.datatype == NiftiHeader::kRgba;
  return spec;
}

// Which of the result's axes become i, j, k, time and so on; none where NIfTI needs an axis that the result lacks.
struct NiftiAxes {
  std::vector<std::optional<size_t>> sources;
  bool colour = false;
  bool in_order = true;  // the letters allow that

  explicit NiftiAxes(const Spec& spec) {
    std::string letters = spec.metadata.dims;
    colour =
        letters.ends_with("XC") && spec.dtype == DType::kUint8 && (spec.shape.back() == 3 || spec.shape.back() == 4);
    if (colour) letters.pop_back();
    for (size_t axis = spec.rank() - (colour ? 1 : 0); axis-- > 0;) {
      const char letter = letters.empty() ? kUnnamedAxis : letters[axis];
      const size_t due = letter == 'T'                ? 3
                         : letter == 'C' && axis == 0 ? std::max<size_t>(sources.size(), 3)
                                                      : sources.size();
      const bool spatial = letter == 'Z' || letter == 'Y' || letter == 'X';
      in_order &= due >= sources.size() && (spatial ? due < 3 : letter == kUnnamedAxis || due >= 3);
      sources.resize(std::max(due, sources.size()));
      sources.emplace_back(axis);
    }
    if (!in_order) std::erase(sources, std::nullopt);
  }

  [[nodiscard]] std::optional<size_t> source(size_t number) const {
    return number < sources.size() ? sources[number] : std::nullopt;
  }
};

// The old map after the result's moves. Where the result has fewer than three axes in space, the old ones that it does
// not run along make up the rest.
std::optional<VoxelMap> moved_map(const VoxelMap& old, const NiftiHeader& header, const Placement& placement,
                                  const NiftiAxes& axes) {
  const size_t rank = placement.first.size() - (header.has_channels() ? 1 : 0);
  const auto in_space = [&](const std::vector<double>& index) {
    std::array<double, 3> ijk{};
    for (size_t number = 0; number < std::min<size_t>(rank, 3); ++number) ijk.at(number) = index[rank - 1 - number];
    return ijk;
  };
  std::array<std::array<double, 3>, 4> columns{};
  std::array<bool, 3> used{};
  for (size_t number = 0; number < axes.sources.size(); ++number) {
    const std::optional<size_t> axis = axes.source(number);
    if (!axis) continue;
    const std::array<double, 3> step = in_space(placement.steps[*axis]);
    if ((step == std::array<double, 3>()) != (number >= 3)) return std::nullopt;
    for (size_t k = 0; k < 3; ++k) used.at(k) |= step.at(k) != 0;
    if (number < 3) columns.at(number) = step;
  }
  for (size_t number = 0; number < 3; ++number) {
    if (axes.source(number)) continue;
    const auto spare = static_cast<size_t>(std::ranges::find(used, false) - used.begin());
    if (spare == used.size()) return std::nullopt;
    used.at(spare) = true;
    columns.at(number).at(spare) = 1;
  }
  columns[3] = in_space(placement.first);
  VoxelMap map{};
  for (size_t row = 0; row < 3; ++row) {
    map.at(row)[3] = old.at(row)[3];
    for (size_t i = 0; i < 12; ++i) map.at(row).at(i / 3) += old.at(row).at(i % 3) * columns.at(i / 3).at(i % 3);
    if (std::isnan(map.at(row)[3])) return std::nullopt;
  }
  return map;
}

// NIfTI has one unit for space and one for time.
void set_spacings(const Spec& spec, const NiftiAxes& axes, NiftiHeader& header) {
  const auto scale_of = [&](size_t number) {
    return spec.metadata.geometry.scale(axes.source(number).value_or(SIZE_MAX));
  };
  for (const auto& [first, end, usual] : {std::tuple<size_t, size_t, const char*>{0, 3, "mm"}, {3, 4, "s"}}) {
    std::string unit = short_unit(scale_of(first).unit);
    const auto code_of = [](const std::string& name) {
      return std::ranges::find(nifti_units(), name, &Choices<Index>::value_type::first);
    };
    if (code_of(unit) == nifti_units().end() && !std::isnan(unit_ratio(unit, usual)))
      unit = first == 0 && unit_ratio(unit, "um") < 1 ? "um" : usual;
    if (code_of(unit) != nifti_units().end())
      header.xyzt_units |= code_of(unit)->second & (first == 0 ? kSpaceUnitBits : kTimeUnitBits);
    for (size_t number = first; number < end; ++number) {
      const AxisScale scale = in_unit(scale_of(number), unit);
      if (scale.spacing != 0) header.pixdim.at(number + 1) = std::abs(scale.spacing);
      if (number == 3) {
        header.toffset = scale.origin;
      } else {
        header.srow.at(number).at(number) = scale.spacing != 0 ? scale.spacing : 1;
        header.srow.at(number)[3] = scale.origin;
      }
    }
  }
}

void set_orientation(const Beginning& beginning, const NiftiAxes& axes, NiftiHeader& header) {
  const Geometry& geometry = beginning.spec.metadata.geometry;
  const auto* const old = header_of<NiftiHeader>(beginning.spec);
  if (old == nullptr || !map_in_use(*old)) {
    for (size_t number = 0; number < 3 && geometry.has_spacing(); ++number) {
      if (const auto axis = axes.source(number);
          axis && beginning.spec.shape[*axis] > 1 && geometry.scale(*axis).spacing == 0)
        beginning.note(
            fmt::format("axis {} has no spacing, but NIfTI needs one, so 1 was written. Give --spacing.", *axis));
    }
    if (old == nullptr && geometry.has_spacing() && axes.in_order && header.set_qform(header.srow))
      header.sform_code = header.qform_code = kAlignedToAnatomy;
    return;
  }
  const std::optional<VoxelMap> map = moved_map(map_in_use(*old).value(), *old, geometry.placement, axes);
  if (!map || !axes.in_order) return note_lost_coordinates(beginning);
  header.xyzt_units = (header.xyzt_units & kTimeUnitBits) | (old->xyzt_units & kSpaceUnitBits);
  header.srow = *map;
  header.set_qform(*map);
  // These hold even for a sheared map, and for axes that the result lacks.
  for (size_t number = 0; number < 3; ++number) header.pixdim.at(number + 1) = length_of_step(*map, number);
  if (old->qform_code > 0 &&
      header.set_qform(moved_map(old->qform(), *old, geometry.placement, axes).value_or(VoxelMap())))
    header.qform_code = old->qform_code;
  header.sform_code = old->sform_code > 0 || header.qform_code > 0 ? old->sform_code : old->qform_code;
}

}  // namespace

bool looks_like_nifti(std::string_view head) { return NiftiHeader::starts(head); }

std::unique_ptr<Source> open_nifti(InputFile file, const Reading& reading) {
  const auto header = std::make_shared<NiftiHeader>();
  header->read(file);
  describe_nifti(*header);
  BinaryLayout layout{.spec = nifti_spec(*header, file), .big_endian = header->big_endian};
  attach_header(layout.spec, header);
  if (const auto map = map_in_use(*header); map && (is_sheared(*map, 1) || is_sheared(*map, 2)))
    reading.note(file, "its grid is sheared, so volumes are exact but distances are not.");
  if (std::isfinite(header->scl_slope) && header->scl_slope != 0 && !header->has_channels())
    layout.calibration.set_scaling(header->scl_slope, std::isfinite(header->scl_inter) ? header->scl_inter : 0);
  layout.offset = convert<Index>(header->vox_offset);
  const Index least = header->version2 ? 544 : 352;
  if (layout.offset > least) reading.leave_out("its header's extensions");
  if (header->separate) {
    reading.leave_out("its tie to its .img file");
    const std::filesystem::path values = std::filesystem::path(file.path()).replace_extension(".img");
    if (file.path().empty() || !std::filesystem::is_regular_file(values))
      file.reject("is only a header, and its .img file is not beside it.");
    file = InputFile(values, reading.job, reading.settings.limit, {});
  } else if (layout.offset < least) {
    layout.offset = least;  // some programs leave the field at 0
  }
  file.admit_parts(claimed_bytes(layout.spec), claimed_bytes(layout.spec));
  return open_binary(std::move(file), layout, "NIfTI", reading);
}

void accept_nifti(const Spec& spec, const OutputSettings& /*settings*/, const std::string& name) {
  if (spec.rank() == 0 || NiftiAxes(spec).sources.size() > 7 || element_count(spec.shape) == 0)
    refuse("the result is {}, but {} holds 1 to 7 axes, none empty. Write a .h5 or .npy file.", describe(spec.shape),
           name);
}

std::unique_ptr<ArrayWriter> begin_nifti(const Beginning& beginning) {
  const Spec& spec = beginning.spec;
  const NiftiAxes axes(spec);
  const Packing packing{spec.dtype, spec.dtype == DType::kBool      ? DType::kUint8
                                    : spec.dtype == DType::kFloat16 ? DType::kFloat32
                                                                    : spec.dtype};
  NiftiHeader header;
  if (const auto* const old = header_of<NiftiHeader>(spec)) {
    header.version2 = old->version2;
    header.descrip = old->descrip;
    if (!spec.metadata.computed)
      std::tie(header.intent_code, header.intent_p, header.intent_name) =
          std::tie(old->intent_code, old->intent_p, old->intent_name);
  }
  header.dim.fill(1);
  header.pixdim.fill(1);
  header.dim[0] = std::ssize(axes.sources);
  for (size_t number = 0; number < axes.sources.size(); ++number) {
    if (const std::optional<size_t> axis = axes.source(number)) header.dim.at(number + 1) = spec.shape[*axis];
  }
  header.version2 |= std::ranges::max(header.dim) > INT16_MAX;
  header.datatype = std::ranges::find(nifti_types(), packing.to, &std::pair<Index, DType>::second)->first;
  if (axes.colour) header.datatype = spec.shape.back() == 3 ? NiftiHeader::kRgb : NiftiHeader::kRgba;
  header.bitpix = 8 * (axes.colour ? spec.shape.back() : size_of(packing.to));
  if (!axes.in_order)
    beginning.note(fmt::format(
        "NIfTI has no order {}, so gpukit and other programs will read the axes as (C)(T)ZYX. Transpose it first.",
        spec.metadata.dims));
  set_spacings(spec, axes, header);
  set_orientation(beginning, axes, header);
  return plain_writer(beginning, header.bytes(), packing);
}

}  // namespace gpukit::io
