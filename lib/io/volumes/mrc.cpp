// Reads and writes MRC2014: a header of 256 words, perhaps an extension, and then sections of rows of columns. The
// sizes and start indices follow those stored axes; the cell and the origin follow X, Y and Z.
#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "lib/arrays/statistics.hpp"
#include "lib/io/arrays/binary.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/headers.hpp"

namespace gpukit::io {
namespace {

constexpr Index kMrcHeaderBytes = 1024;
constexpr Index kVolumeStackGroups = 400;  // added to the space group of a stack of volumes
constexpr size_t kLabelLength = 80;
constexpr size_t kMostLabels = 10;

// The words at which fields begin.
enum MrcWord : std::uint8_t {
  kSizes = 0,
  kMode = 3,
  kStarts = 4,
  kIntervals = 7,  // of the grid, across the cell
  kCell = 10,
  kAngles = 13,
  kAxisOrder = 16,
  kLowestValue = 19,  // then the highest, and the mean
  kSpaceGroup = 22,
  kExtensionBytes = 23,
  kVersion = 27,
  kImodStamp = 38,
  kImodFlags = 39,
  kOrigin = 49,
  kMapMark = 52,
  kMachineStamp = 53,
  kDeviation = 54,
  kLabelCount = 55,
  kLabels = 56,
};

const std::vector<std::pair<Index, DType>>& mrc_modes() {
  static const std::vector<std::pair<Index, DType>> kModes{{0, DType::kInt8},    {1, DType::kInt16},
                                                           {2, DType::kFloat32}, {4, DType::kComplex64},
                                                           {6, DType::kUint16},  {12, DType::kFloat16}};
  return kModes;
}

struct MrcHeader final : FileHeader {
  std::string bytes = std::string(kMrcHeaderBytes, '\0');
  bool big_endian = false;

  [[nodiscard]] Index whole(size_t word) const { return read_number<std::int32_t>(&bytes[4 * word], big_endian); }
  [[nodiscard]] double real(size_t word) const { return read_number<float>(&bytes[4 * word], big_endian); }
  void set(size_t word, Index value) { write_number(&bytes[4 * word], convert<std::int32_t>(value)); }
  void set(size_t word, double value) { write_number(&bytes[4 * word], static_cast<float>(value)); }

  // 0 to 2 for X to Z, of the columns, rows or sections. Old files leave it out.
  [[nodiscard]] size_t coordinate_of(size_t stored) const {
    const std::array order{whole(kAxisOrder), whole(kAxisOrder + 1), whole(kAxisOrder + 2)};
    return std::ranges::is_permutation(order, std::array{1, 2, 3}) ? static_cast<size_t>(order.at(stored) - 1) : stored;
  }

  // Programs give the place by the origin or else by the start indices.
  [[nodiscard]] bool uses_origin() const {
    return real(kOrigin) != 0 || real(kOrigin + 1) != 0 || real(kOrigin + 2) != 0;
  }

  [[nodiscard]] AxisScale scale_of(size_t stored) const {
    const size_t coordinate = coordinate_of(stored);
    const double spacing = real(kCell + coordinate) / static_cast<double>(whole(kIntervals + coordinate));
    const double origin =
        uses_origin() ? real(kOrigin + coordinate) : spacing * static_cast<double>(whole(kStarts + stored));
    return std::isfinite(spacing) && spacing > 0 ? AxisScale{spacing, std::isfinite(origin) ? origin : 0, "angstrom"}
                                                 : AxisScale();
  }
};

Spec mrc_spec(const MrcHeader& header, const InputFile& file) {
  constexpr Index kImod = 1146047817;
  const auto mode = std::ranges::find(mrc_modes(), header.whole(kMode), &std::pair<Index, DType>::first);
  if (mode == mrc_modes().end())
    file.reject(fmt::format("has MRC's mode {}, which gpukit does not read.", header.whole(kMode)));
  const bool unsigned_bytes =
      mode->first == 0 && header.whole(kImodStamp) == kImod && header.whole(kImodFlags) % 2 == 0;
  Spec spec{unsigned_bytes ? DType::kUint8 : mode->second};
  std::vector<AxisScale>& scales = spec.metadata.geometry.scales;
  std::string letters;
  const Index group = header.whole(kSpaceGroup);
  for (size_t stored = group == 0 && header.whole(kSizes + 2) == 1 ? 2 : 3; stored-- > 0;) {
    spec.shape.push_back(header.whole(kSizes + stored));
    scales.push_back(header.scale_of(stored));
    letters += "XYZ"[header.coordinate_of(stored)];
  }
  if (std::ranges::min(spec.shape) < 1 || header.whole(kExtensionBytes) < 0)
    file.reject("is a damaged MRC file: its sizes are not valid.");
  // Many volumes have the space group of a stack of pictures, but then their grid is as deep as they are.
  const Index depth = header.whole(kIntervals + 2);
  if (spec.rank() == 3 && ((group == 0 && depth == 1) || lower_case(file.name()).ends_with(".mrcs"))) {
    letters[0] = 'T';
    scales[0] = {};
  } else if (group > kVolumeStackGroups && depth > 0 && spec.shape[0] % depth == 0) {
    spec.shape.insert(spec.shape.begin(), std::exchange(spec.shape[0], depth) / depth);
    scales.emplace(scales.begin());
    letters.insert(0, "T");
  }
  set_letters(spec, letters);
  return spec;
}

void describe_mrc(MrcHeader& header) {
  const auto triple = [&](size_t word) {
    return FactList{{header.real(word), header.real(word + 1), header.real(word + 2)}};
  };
  std::vector<std::string> labels;
  for (size_t i = 0; i < std::min<size_t>(std::max<Index>(header.whole(kLabelCount), 0), kMostLabels); ++i) {
    const std::string label = header.bytes.substr(size_t{4} * kLabels + i * kLabelLength, kLabelLength);
    labels.emplace_back(trim(label.substr(0, label.find('\0'))));
  }
  header.entries = {{"mode", header.whole(kMode)}, {"ispg", header.whole(kSpaceGroup)}, {"cella", triple(kCell)},
                    {"cellb", triple(kAngles)},    {"origin", triple(kOrigin)},         {"labels", labels}};
}

// Bytes without a sign are widened, as mrcfile does it.
Packing mrc_packing(DType dtype) {
  return {dtype, dtype == DType::kBool ? DType::kInt8 : dtype == DType::kUint8 ? DType::kUint16 : dtype};
}

class MrcWriter final : public ArrayWriter {
 public:
  explicit MrcWriter(const Beginning& beginning)
      : beginning_(beginning),
        packing_(mrc_packing(beginning.spec.dtype)),
        spool_(beginning.file, beginning.settings.scratch_folder) {
    describe_array();
    describe_place();
  }

  // The header has the values' statistics, so those are taken on the way.
  Sink::Opened open() override {
    parts_.clear();
    spool_.reserve(size());
    return {[this, write = packing_writer(spool_, kMrcHeaderBytes, packing_, beginning_.host.workers)](
                Index offset, std::span<const std::byte> bytes) {
      write(offset, bytes);
      const Spec spec{packing_.from, {std::ssize(bytes) / size_of(packing_.from)}};
      const Statistics part = statistics_of(borrowed(spec, nullptr, bytes.data()), beginning_.host.workers);
      const std::scoped_lock lock(mutex_);
      parts_[offset / kGrain] = merge(parts_[offset / kGrain], part);
    }};
  }

  void finish() override {
    Statistics all;
    for (const auto& [place, part] : parts_) all = merge(all, part);
    // These values mean that the statistics are not known.
    const bool known = all.finite == beginning_.spec.stored() && !is_complex(packing_.to);
    header_.set(kLowestValue, known ? all.lowest : 0);
    header_.set(kLowestValue + 1, known ? all.highest : -1);
    header_.set(kLowestValue + 2, known ? all.mean : -2);
    header_.set(kDeviation, known ? std::sqrt(all.squares / static_cast<double>(all.finite)) : -1);
    spool_.write_at(0, header_.bytes);
    spool_.finish(size(), beginning_.host.workers);
  }

 private:
  [[nodiscard]] Index size() const { return kMrcHeaderBytes + beginning_.spec.with(packing_.to).bytes(); }
  [[nodiscard]] Index extent(size_t stored) const {
    const Shape& shape = beginning_.spec.shape;
    return stored < shape.size() ? shape[shape.size() - 1 - stored] : 1;
  }

  void describe_array() {
    constexpr Index kMrc2014 = 20141;
    const Spec& spec = beginning_.spec;
    const auto* const old = header_of<MrcHeader>(spec);
    const std::string letters = "???" + letters_of(spec);
    const std::string stored(letters.rbegin(), letters.rbegin() + 3);
    const bool pictures = spec.rank() == 2 || (spec.rank() == 3 && (stored[2] == 'T' || stored[2] == 'C'));
    const bool lettered = std::ranges::is_permutation(stored, std::string_view("XYZ"));
    for (size_t axis = 0; axis < 3; ++axis) {
      header_.set(kSizes + axis, extent(axis) * (axis == 2 ? extent(3) : 1));
      header_.set(kAxisOrder + axis, Index{lettered ? stored[axis] - 'X' : static_cast<int>(axis)} + 1);
      header_.set(kAngles + axis,
                  old != nullptr && lettered && old->real(kAngles + axis) > 0 ? old->real(kAngles + axis) : 90);
    }
    const Index group =
        old != nullptr && lettered ? std::max<Index>(old->whole(kSpaceGroup) % kVolumeStackGroups, 1) : 1;
    header_.set(kSpaceGroup, pictures ? 0 : group + (spec.rank() == 4 ? kVolumeStackGroups : 0));
    header_.set(kMode, std::ranges::find(mrc_modes(), packing_.to, &std::pair<Index, DType>::second)->first);
    header_.set(kVersion, kMrc2014);
    header_.bytes.replace(size_t{4} * kMapMark, 6, "MAP \x44\x44");
    const Fact labels = old != nullptr ? find_fact(old->entries, "labels") : std::vector<std::string>();
    Index count = 0;
    for (const std::string& label : std::get<std::vector<std::string>>(labels)) {
      if (!label.empty()) label.copy(&header_.bytes[size_t{4} * kLabels + count++ * kLabelLength], kLabelLength);
    }
    header_.set(kLabelCount, count);
  }

  // A crystal's cell is kept. Otherwise the cell is the array.
  void describe_place() {
    const Spec& spec = beginning_.spec;
    const auto* const old = header_of<MrcHeader>(spec);
    std::array<AxisScale, 3> scales;
    bool by_starts = old != nullptr && !old->uses_origin();
    const auto is_whole = [](double value) { return std::abs(value - std::rint(value)) < 1e-4; };
    for (size_t axis = 0; axis < std::min<size_t>(spec.rank(), 3); ++axis) {
      AxisScale given = spec.metadata.geometry.scale(spec.rank() - 1 - axis);
      if (given.unit.empty()) given.unit = "angstrom";
      const AxisScale& scale = scales.at(axis) = in_unit(given, "angstrom");
      if (scale.spacing < 0)
        beginning_.note("MRC has no flipped axes, so the origin of one is that of its first element.");
      by_starts &= scale.spacing == 0 || is_whole(scale.origin / scale.spacing);
    }
    for (size_t axis = 0; axis < 3; ++axis) {
      const size_t coordinate = header_.coordinate_of(axis);
      const double spacing = std::abs(scales.at(axis).spacing);
      Index intervals = axis == 2 && header_.whole(kSpaceGroup) == 0 ? 1 : extent(axis);
      if (const double across = old != nullptr ? old->real(kCell + coordinate) / spacing : 0;
          header_.whole(kSpaceGroup) > 1 && spec.rank() == 3 && across >= 1 && is_whole(across))
        intervals = convert<Index>(across);
      header_.set(kIntervals + coordinate, intervals);
      header_.set(kCell + coordinate,
                  (axis == 2 && header_.whole(kSpaceGroup) == 0 ? std::abs(scales[0].spacing) : spacing) *
                      static_cast<double>(intervals));
      if (spacing == 0) continue;
      by_starts ? header_.set(kStarts + axis, convert<Index>(scales.at(axis).origin / spacing))
                : header_.set(kOrigin + coordinate, scales.at(axis).origin);
    }
  }

  Beginning beginning_;
  Packing packing_;
  Spool spool_;
  MrcHeader header_;
  std::mutex mutex_;
  std::map<Index, Statistics> parts_;  // in the file's order, so that their sum does not depend on timing
};

}  // namespace

// Files from before 2000 have no mark, and are known only by their names.
bool looks_like_mrc(std::string_view head, const std::string& name) {
  if (std::ssize(head) < kMrcHeaderBytes) return false;
  return head.substr(size_t{4} * kMapMark).starts_with("MAP") ||
         std::ranges::any_of(std::array{".mrc", ".mrcs", ".rec", ".st"},
                             [&](const char* end) { return lower_case(name).ends_with(end); });
}

std::unique_ptr<Source> open_mrc(InputFile file, const Reading& reading) {
  const auto header = std::make_shared<MrcHeader>();
  header->bytes = file.text(0, kMrcHeaderBytes);
  // Machine stamps are often wrong. Small numbers look huge in the wrong byte order.
  const auto is_small = [&](size_t word, Index most) {
    return header->whole(word) >= 0 && header->whole(word) <= most;
  };
  header->big_endian = !is_small(kMode, UINT16_MAX) || !is_small(kAxisOrder, 3);
  describe_mrc(*header);
  BinaryLayout layout{mrc_spec(*header, file), kMrcHeaderBytes + header->whole(kExtensionBytes), false,
                      header->big_endian};
  attach_header(layout.spec, header);
  if (header->whole(kExtensionBytes) > 0) reading.leave_out("its extended header");
  file.admit_parts(claimed_bytes(layout.spec), claimed_bytes(layout.spec));
  return open_binary(std::move(file), layout, "MRC", reading);
}

void accept_mrc(const Spec& spec, const OutputSettings& /*settings*/, const std::string& name) {
  if (std::ranges::count(mrc_modes(), mrc_packing(spec.dtype).to, &std::pair<Index, DType>::second) == 0)
    refuse("the result is {}, which {} cannot hold. Add --dtype {}.", name_of(spec.dtype), name,
           is_complex(spec.dtype) ? "complex64" : "float32");
  if (spec.rank() < 2 || spec.rank() > 4 || element_count(spec.shape) == 0 ||
      std::ranges::max(spec.shape) > INT32_MAX ||
      element_count(std::span(spec.shape).first(spec.rank() - 2)) > INT32_MAX)
    refuse("the result is {}, but {} holds 2 to 4 axes, none empty or past 2^31. Write a .h5 or .npy file.",
           describe(spec.shape), name);
}

std::unique_ptr<ArrayWriter> begin_mrc(const Beginning& beginning) { return std::make_unique<MrcWriter>(beginning); }

}  // namespace gpukit::io
