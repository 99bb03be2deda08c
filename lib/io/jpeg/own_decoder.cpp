#include "kernels/jpeg/decode.hpp"
#include "lib/device/shared_launches.hpp"
#include "lib/io/jpeg/coded_scan.hpp"
#include "lib/io/jpeg/own_codec.hpp"

namespace gpukit::jpeg {
namespace {

// The plane of each member of a scan. All that is missing is the memory.
Planes planes_of(const CodedScan& coded, const jpeg_decompress_struct& header, int reduction) {
  Planes planes{.unit_columns = static_cast<int>(coded.unit_columns)};
  int unit_blocks = 0;
  for (const auto& [component, columns, rows] : coded.members) {
    Plane& plane = planes.of[planes.count++];
    plane = {unit_blocks, columns, rows, planes.unit_columns * columns, static_cast<int>(coded.units) * columns * rows};
    unit_blocks += columns * rows;

    // Where the picture is reduced, coarse colours are reduced less rather than spread out again.
    plane.block_side = kBlockSide / reduction;
    plane.across = header.max_h_samp_factor / header.comp_info[component].h_samp_factor;
    plane.down = header.max_v_samp_factor / header.comp_info[component].v_samp_factor;
    for (; plane.block_side < kBlockSide && plane.across % 2 == 0 && plane.down % 2 == 0; plane.block_side *= 2) {
      plane.across /= 2;
      plane.down /= 2;
    }
    plane.width = static_cast<int>(divide_up(header.image_width, Index{reduction} * plane.across));
    plane.height = static_cast<int>(divide_up(header.image_height, Index{reduction} * plane.down));
    plane.interpolated =
        reduction < kBlockSide && plane.across <= 2 && plane.down <= 2 && (plane.across == 1 || plane.width > 2);
  }
  return planes;
}

Scan scan_in(const char* parcel, const CodedScan& coded) {
  Scan scan{reinterpret_cast<const unsigned*>(parcel + CodedScan::kBitsAt),
            reinterpret_cast<const DecodingTables*>(parcel)};
  for (unsigned member = 0; member < coded.members.size(); ++member) {
    for (int i = 0; i < coded.members[member].columns * coded.members[member].rows; ++i)
      scan.components |= member << 2 * scan.unit_blocks++;
  }
  return scan;
}

// Fills the planes, and then joins the picture if `join` is given. False on any doubt.
bool decode_scan(const CodedScan& coded, const Planes& planes, std::optional<JoinPlanes> join, Index pixels,
                 const Workspace& place) {
  constexpr int kMostRounds = 6;  // past these, one core is as quick
  const Index parts = coded.parts;
  const auto sent = place.scratch<char>(std::ssize(coded.parcel));
  const Scan scan = scan_in(sent.get(), coded);
  const Index blocks = coded.units * scan.unit_blocks;
  const auto links = place.scratch<unsigned>(1 + (coded.codes_alike ? 2 : 1) * parts);  // behind the verdict
  const auto sums = place.scratch<Progress>(RunningSums<Progress>::room_for(parts));
  const auto starts = place.scratch<BlockStart>(blocks);
  place.put_in_slots(sent.get(), coded.parcel);

  unsigned* const verdict = links.get();
  if (join) join->verdict = verdict;
  const PartedScan parted{scan, reinterpret_cast<const Part*>(sent.get() + coded.parts_at), verdict + 1, verdict};
  const PartedScan sought =
      coded.codes_alike ? PartedScan{{scan.words, scan.tables, 1, 0}, parted.parts, parted.links + parts, verdict}
                        : parted;
  const auto progress = RunningSums<Progress>::in(sums.get(), parts);
  const auto pass = [&](Index count, const auto& function) { for_each_shared(place, count, function, 16); };
  const auto count_blocks = [&](const PartedScan& linked) {
    pass(parts, CountBlocks{linked, sums.get()});
    for (const auto& level : {progress.fine, progress.coarse}) pass(level.groups(), level);
  };
  pass(parts, GuessStates{sought});
  unsigned found = kOutOfStep;
  for (int round = 0; round < kMostRounds && found == kOutOfStep; ++round) {
    place.zero(verdict, sizeof *verdict);
    for (int i = 0; i < 2; ++i) pass(parts, CorrectStates{sought});
    count_blocks(sought);
    if (coded.codes_alike) {
      pass(parts, PlaceInUnits{parted, sought, progress});
      count_blocks(parted);
    }
    pass(parts, NoteBlockStarts{parted, progress, static_cast<unsigned>(coded.interval_units * scan.unit_blocks),
                                static_cast<unsigned>(blocks), starts.get()});
    pass(blocks, DecodeBlocks{scan, planes, starts.get(), verdict});
    if (join) for_each_shared(place, pixels, *join);
    place.get(&found, verdict, sizeof found);
  }
  return found == kSound;
}

JoinPlanes joining(const Planes& planes, const io::Orientation& orientation, Array& upright) {
  std::array<Index, 2> steps{upright.shape()[1] * planes.count, planes.count};
  auto* origin = upright.data<std::uint8_t>();
  for (size_t axis = 0; axis < 2; ++axis) {
    if (!orientation.reverses(axis)) continue;
    origin += (upright.shape()[axis] - 1) * steps.at(axis);
    steps.at(axis) *= -1;
  }
  if (orientation.transposes()) std::swap(steps[0], steps[1]);
  const auto width = static_cast<unsigned>(upright.shape()[orientation.transposes() ? 0 : 1]);
  return {planes, width, origin, steps[0], steps[1]};
}

}  // namespace

bool is_baseline(const jpeg_decompress_struct& header) {
  constexpr Index kMostPixels = Index{1} << 30;  // so that 32 bits can count the blocks and the bits
  constexpr size_t kMostBytes = size_t{1} << 28;
  if (header.arith_code != 0 || header.progressive_mode != 0 || header.data_precision != 8 ||
      Index{header.image_height} * header.image_width > kMostPixels || header.src->bytes_in_buffer > kMostBytes)
    return false;
  if (header.jpeg_color_space != JCS_YCbCr) return header.jpeg_color_space == JCS_GRAYSCALE;
  return std::ranges::all_of(std::span(header.comp_info, kMostComponents), [&](const jpeg_component_info& own) {
    return header.max_h_samp_factor % own.h_samp_factor == 0 && header.max_v_samp_factor % own.v_samp_factor == 0;
  });
}

std::optional<Array> decode(std::string_view file, const jpeg_decompress_struct& header, int reduction,
                            const io::Orientation& orientation, const Spec& upright, const Workspace& workspace) {
  const std::vector<CodedScan> scans = read_scans(file, header);
  if (scans.empty()) return std::nullopt;
  const SharedLaunches shared(workspace,
                              Index{header.image_height} * header.image_width <= SharedLaunches::kMostPixels);
  const Workspace& place = shared.workspace();
  Array picture = place.allocate(upright);
  Planes all{.count = header.num_components};
  std::vector<std::shared_ptr<std::uint8_t>> samples;
  for (const CodedScan& scan : scans) {
    Planes planes = planes_of(scan, header, reduction);
    for (int member = 0; member < planes.count; ++member) {
      Plane& plane = planes.of[member];
      samples.push_back(place.scratch<std::uint8_t>(Index{plane.blocks} * plane.block_side * plane.block_side));
      plane.samples = samples.back().get();
      all.of[scan.members[member].component] = plane;
    }
    const auto join = &scan == &scans.back() ? std::optional(joining(all, orientation, picture)) : std::nullopt;
    if (!decode_scan(scan, planes, join, upright.shape[0] * upright.shape[1], place)) return std::nullopt;
  }
  return picture;
}

}  // namespace gpukit::jpeg
