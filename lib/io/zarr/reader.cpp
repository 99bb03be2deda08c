// Finds the array that is meant in a Zarr store, and what OME's metadata says of its axes.
#include <algorithm>

#include "lib/io/files/siblings.hpp"
#include "lib/io/zarr/array.hpp"
#include "lib/io/zarr/zarr.hpp"

namespace gpukit::io {
namespace {

namespace fs = std::filesystem;

// Scales and translations, in the order in which they apply. Versions before 0.4 have none.
void apply_transformations(const Attributes& owner, std::vector<AxisScale>& scales) {
  for (const Attributes& step : member_of(owner, "coordinateTransformations")) {
    const bool scales_it = member_of(step, "type") == "scale";
    const Attributes& numbers = member_of(step, scales_it ? "scale" : "translation");
    for (size_t axis = 0; axis < scales.size() && numbers.size() == scales.size(); ++axis) {
      const double number = numbers.at(axis);
      AxisScale& scale = scales[axis];
      scale.origin = scales_it ? scale.origin * number : scale.origin + number;
      if (scales_it) scale.spacing = (scale.spacing == 0 ? 1 : scale.spacing) * number;
    }
  }
}

// A scale of 1 without a unit, beside axes that have units, only stands in for one that is not known.
void apply_ome(const ZarrNode& image, const Attributes& dataset, Spec& stored, AttributeHeader& header) {
  const Attributes& given = member_of(image.multiscale(), "axes");
  const Attributes axes = given.is_null() ? Attributes{"t", "c", "z", "y", "x"} : given;
  if (axes.size() != stored.rank()) return;
  std::string letters;
  std::vector<AxisScale> scales;
  for (const Attributes& axis : axes) {
    const Attributes& type = member_of(axis, "type");
    letters += type == "time"      ? 'T'
               : type == "channel" ? 'C'
                                   : letter_for((axis.is_string() ? axis : axis.at("name")).get<std::string>());
    const Attributes& unit = member_of(axis, "unit");
    scales.push_back({.unit = unit.is_string() ? short_unit(unit.get<std::string>()) : ""});
  }
  set_letters(stored, letters);
  apply_transformations(dataset, scales);
  apply_transformations(image.multiscale(), scales);
  const bool has_units = std::ranges::any_of(scales, [](const AxisScale& scale) { return !scale.unit.empty(); });
  for (size_t axis = 0; axis < scales.size(); ++axis) {
    if (letters[axis] == 'C' || scales[axis].spacing == 0 || (has_units && scales[axis] == AxisScale{1}))
      scales[axis] = {};
  }
  stored.metadata.geometry.scales = scales;
  header.channel_axis = letters.find('C');
  for (const Attributes& channel : member_of(member_of(image.ome(), "omero"), "channels")) {
    if (header.channel_axis != std::string::npos && member_of(channel, "label").is_string())
      header.channel_names.push_back(channel["label"]);
  }
  if (!header.channel_names.empty()) header.entries.emplace_back("channels", header.channel_names);
}

class ZarrStore {
 public:
  ZarrStore(const std::string& path, const Reading& reading)
      : reading_(reading),
        name_(path),
        root_(fs::absolute(reading.job.locate(path)).lexically_normal()),
        file_(InputFile::standing_for(path, reading.settings.limit, 0)) {
    if (!root_.has_filename()) root_ = root_.parent_path();
  }

  std::unique_ptr<Source> open() {
    const ZarrNode array = choose_array();
    const std::optional<Spec> spec = zarr_spec(array);
    if (!spec) file_.reject("is a Zarr array, but not one of numbers with a valid shape.");
    if (array.folder != root_) reading_.leave_out("the rest of the store");
    ChunkedLayout layout{*spec};
    file_ = InputFile::standing_for(name_, reading_.settings.limit, bytes_on_disk(array, claimed_bytes(*spec)));
    file_.admit_parts(claimed_bytes(*spec));
    Attributes attributes = with_xarray_fill(array);
    const auto header = read_attributes(attributes, axis_names(array), layout.stored);
    describe_by_ome(array, layout.stored, *header);
    attach_header(layout.stored, header);
    read_zarr_chunks(array, name_, layout);
    const DType declared = layout.stored.dtype;
    layout.calibration = calibration_in(attributes, layout.stored, reading_);
    if (const DType dtype = layout.stored.dtype; dtype != declared) {
      layout.decode = [dtype, decode = layout.decode](const Shape& position, const Workspace& host) {
        Array values = decode(position, host);
        values.spec.dtype = dtype;
        return values;
      };
    }
    return open_chunked(std::move(layout), "Zarr", file_, reading_);
  }

 private:
  [[nodiscard]] std::optional<ZarrNode> node(const fs::path& folder) const { return ZarrNode::read(folder, name_); }

  [[nodiscard]] fs::path level_of(const ZarrNode& image, const Attributes& dataset) const {
    const std::string path = dataset.at("path");
    const fs::path folder = image.folder / path_in_store(path, name_);
    if (path.starts_with('/') || !lies_in_folder(folder, image.folder))
      file_.reject(fmt::format("has an OME reference to {}, which leads outside its folder.", printable(path)));
    return folder;
  }

  // Links to folders are not followed, so that the walk ends. The coarser levels of a pyramid and its labels are
  // auxiliary.
  void list(const ZarrNode& group, bool auxiliary, std::vector<Member>& members) const {
    std::vector<fs::path> folders;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(group.folder, unreadable)) {
      if (!entry.is_symlink() && entry.is_directory() && !entry.path().filename().native().starts_with('.'))
        folders.push_back(entry.path());
    }
    std::ranges::sort(folders);
    const Attributes& image = group.multiscale();
    const fs::path finest = image.is_null() ? "" : level_of(group, image.at("datasets").at(0));
    for (const fs::path& folder : folders) {
      reading_.host.workers.check_cancelled();
      const std::optional<ZarrNode> child = node(folder);
      const bool lesser = auxiliary || (!image.is_null() && !lies_in_folder(finest, folder));
      if (child && !child->is_array) list(*child, lesser, members);
      if (!child || !child->is_array) continue;
      const std::optional<Spec> spec = zarr_spec(*child);
      members.push_back({folder.lexically_relative(root_), spec ? describe_array(*spec) : "",
                         lesser || axis_names(*child) == std::vector{folder.filename().native()}});
    }
  }

  [[nodiscard]] ZarrNode choose_array() const {
    const fs::path part = path_in_store(reading_.part, name_);
    const std::optional<ZarrNode> root = node(root_);
    if (root && root->is_array && !reading_.part_named) return *root;
    const std::optional<ZarrNode> named = part.empty() ? root : node(root_ / part);
    if (named && named->is_array) return *named;
    if (!root || root->is_array) refuse("{} holds one array, so :{} picks nothing.", name_, reading_.part);
    // Of a pyramid, the finest level.
    if (named && !named->multiscale().is_null() && !reading_.settings.lists) {
      const std::optional<ZarrNode> finest = node(level_of(*named, named->multiscale().at("datasets").at(0)));
      if (!finest || !finest->is_array) file_.reject("is a damaged OME-Zarr store: its first level is missing.");
      return *finest;
    }
    std::vector<Member> members;
    list(named.value_or(*root), false, members);
    Reading within = reading_;
    if (named) within.part.clear();
    return node(root_ / members[choose_member(members, "Zarr", file_, within)].name).value();
  }

  static std::vector<std::string> axis_names(const ZarrNode& array) {
    std::vector<std::string> names;
    for (const Attributes& name : array.version == 3 ? member_of(array.metadata, "dimension_names")
                                                     : member_of(array.attributes, "_ARRAY_DIMENSIONS"))
      names.push_back(name.is_string() ? name.get<std::string>() : "");
    return names;
  }

  // The group that lists this array as one of its levels is a folder or two above it.
  void describe_by_ome(const ZarrNode& array, Spec& stored, AttributeHeader& header) const {
    for (const fs::path& folder : {array.folder.parent_path(), array.folder.parent_path().parent_path()}) {
      const std::optional<ZarrNode> image = node(folder);
      if (!image) return;
      for (const Attributes& dataset : member_of(image->multiscale(), "datasets")) {
        if (level_of(*image, dataset) == array.folder) return apply_ome(*image, dataset, stored, header);
      }
    }
  }

  // A fill value is data. But xarray marks missing values by it in version 2, and in version 3 by an attribute that has
  // a float's bytes in base 64.
  static Attributes with_xarray_fill(const ZarrNode& array) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    Attributes attributes = array.attributes;
    const Attributes& fill = member_of(array.metadata, "fill_value");
    if (array.version == 2 && attributes.contains("_ARRAY_DIMENSIONS") && fill.is_number() &&
        (fill != 0 || attributes.contains("scale_factor")))
      attributes.emplace("_FillValue", fill);
    const Attributes& marker = member_of(attributes, "_FillValue");
    if (const std::string text = marker.is_string() ? marker.get<std::string>() : "";
        text.size() == 12 && text.find_first_not_of(kDigits) == 11) {
      unsigned __int128 bits = 0;
      for (const char digit : text.substr(0, 11)) bits = bits << 6 | kDigits.find(digit);
      attributes["_FillValue"] = std::bit_cast<double>(__builtin_bswap64(static_cast<std::uint64_t>(bits >> 2)));
    }
    return attributes;
  }

  // The limit on what an input may decode to follows from its size, which is counted only as far as it matters.
  [[nodiscard]] Index bytes_on_disk(const ZarrNode& array, double claimed) const {
    Index bytes = 0;
    if (reading_.settings.limit || claimed <= InputFile::kAlwaysAllowed) return bytes;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(array.folder, unreadable)) {
      reading_.host.workers.check_cancelled();
      if (entry.is_regular_file(unreadable)) bytes += static_cast<Index>(entry.file_size(unreadable));
      if (static_cast<double>(bytes) * InputFile::kOrdinaryRatio >= claimed) break;
    }
    return bytes;
  }

  const Reading& reading_;
  std::string name_;
  fs::path root_;
  InputFile file_;  // has the store's name and its limit
};

}  // namespace

std::unique_ptr<Source> open_zarr(const std::string& path, const Reading& reading) {
  try {
    return ZarrStore(path, reading).open();
  } catch (const Attributes::exception& fault) {
    const std::string_view cause = fault.what();
    fail(ErrorKind::kFile, "{} is a damaged Zarr store: in its metadata, {}.", path,
         printable(cause.substr(cause.find("] ") + 2)));
  }
}

}  // namespace gpukit::io
