// Writes a Zarr array, or an OME image of one level. Readers take a missing chunk for fill values, so an unfinished
// array would look whole: it is written under a hidden name, and moved into place.
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "lib/arrays/conversion.hpp"
#include "lib/io/chunks/chunk_writer.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/files/output_folder.hpp"
#include "lib/io/zarr/node.hpp"
#include "lib/io/zarr/zarr.hpp"

namespace gpukit::io {
namespace {

namespace fs = std::filesystem;

// By the names of their files.
using NodeFiles = std::map<std::string, Attributes>;

std::string json_text(const Attributes& json) {
  return json.dump(2, ' ', false, Attributes::error_handler_t::replace) + "\n";
}

NodeFiles group_files(int version, const Attributes& attributes) {
  if (version == 3) return {{"zarr.json", {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}}}};
  return {{".zgroup", {{"zarr_format", 2}}}, {".zattrs", attributes}};
}

// OME wants time, then channels, then two or three axes of space.
bool is_ome_image(const Spec& spec) {
  std::string letters = letters_of(spec);
  for (const char letter : {'T', 'C', 'Z'}) letters.erase(0, letters.starts_with(letter) ? 1 : 0);
  return letters == "YX" && spec.metadata.geometry.has_spacing();
}

Attributes ome_attributes(const Spec& spec, int version) {
  const std::string letters = letters_of(spec);
  Attributes axes;
  std::vector<double> spacings;
  std::vector<double> origins;
  for (size_t axis = 0; axis < spec.rank(); ++axis) {
    const AxisScale scale = spec.metadata.geometry.scale(axis);
    axes.push_back({{"name", lower_case(letters.substr(axis, 1))},
                    {"type", letters[axis] == 'T'   ? "time"
                             : letters[axis] == 'C' ? "channel"
                                                    : "space"}});
    if (!scale.unit.empty()) axes.back()["unit"] = long_unit(scale.unit);
    spacings.push_back(scale.spacing != 0 ? scale.spacing : 1);
    origins.push_back(scale.origin);
  }
  Attributes steps = Attributes::array({{{"type", "scale"}, {"scale", spacings}}});
  if (std::ranges::count(origins, 0.0) < std::ssize(origins))
    steps.push_back({{"type", "translation"}, {"translation", origins}});
  Attributes ome;
  ome["multiscales"].push_back(
      {{"axes", axes}, {"datasets", Attributes::array({{{"path", "0"}, {"coordinateTransformations", steps}}})}});
  const double white = spec.metadata.levels.white();
  for (const std::string& name : channel_names(spec, letters.find('C')))
    ome["omero"]["channels"].push_back(
        {{"label", name}, {"color", "FFFFFF"}, {"window", {{"min", 0}, {"max", white}, {"start", 0}, {"end", white}}}});
  (version == 3 ? ome["version"] : ome["multiscales"][0]["version"]) = version == 3 ? "0.5" : "0.4";
  return version == 3 ? Attributes{{"ome", ome}} : ome;
}

class ZarrWriter final : public ChunkWriter {
 public:
  ZarrWriter(const Spec& spec, const OutputSettings& settings, int version, OutputFolder& folder)
      : ChunkWriter({spec.shape, choose_chunk(spec, settings)}, Packing::with_gaps_restored(spec), Edges::kPadded),
        spec_(spec),
        compression_(settings.compression.value_or(Compression::kZstd)),
        version_(version),
        folder_(folder),
        level_(is_ome_image(spec) ? "0/" : "") {}

  void finish() override {
    for (const auto& [name, json] : array_files()) folder_.write(level_ + name, json_text(json));
    if (level_.empty()) return;
    for (const auto& [name, json] : group_files(version_, ome_attributes(spec_, version_)))
      folder_.write(name, json_text(json));
  }

 private:
  // Each chunk is a file of its own, so the threads write them too.
  std::string encode(const Shape& position, std::span<std::byte> values) override {
    const std::string numbers = fmt::format("{}", fmt::join(position, "/"));
    const std::string key = level_ + (version_ == 2     ? (numbers.empty() ? "0" : numbers)
                                      : numbers.empty() ? "c"
                                                        : "c/" + numbers);
    if (compression_ == Compression::kNone) {
      folder_.write(key, as_text(values));
    } else {
      folder_.write(key,
                    filtered({compression_ == Compression::kZstd ? ChunkFilter::Kind::kZstd : ChunkFilter::Kind::kGzip},
                             as_text(values)));
    }
    return "";
  }

  [[nodiscard]] NodeFiles array_files() const {
    Attributes attributes = attributes_for(spec_, packing_, level_.empty());
    Attributes names = Attributes::array();
    for (const char letter : letters_of(spec_))
      names.push_back(letter == kUnnamedAxis ? Attributes() : Attributes(lower_case({&letter, 1})));
    const auto unnamed = static_cast<size_t>(std::count(names.begin(), names.end(), nullptr));
    const Attributes fill = packing_.to == DType::kBool ? Attributes(false)
                            : is_complex(packing_.to)   ? Attributes{0, 0}
                                                        : Attributes(0);
    const std::string codec = compression_ == Compression::kZstd ? "zstd" : "gzip";
    Attributes options{{"level", 1}};
    if (compression_ == Compression::kZstd) options["checksum"] = true;
    Attributes metadata{{"zarr_format", version_}, {"shape", spec_.shape}, {"fill_value", fill}};
    if (version_ == 2) {
      options["id"] = codec;
      if (unnamed == 0) attributes["_ARRAY_DIMENSIONS"] = names;
      metadata.update({{"chunks", grid_.chunk},
                       {"dtype", zarr_type_name(packing_.to, 2)},
                       {"order", "C"},
                       {"filters", nullptr},
                       {"compressor", compression_ == Compression::kNone ? Attributes() : options},
                       {"dimension_separator", "/"},
                       {"fill_value", nullptr}});
      return {{".zarray", metadata}, {".zattrs", attributes}};
    }
    const auto named = [](const std::string& name, const Attributes& settings) {
      return Attributes{{"name", name}, {"configuration", settings}};
    };
    metadata.update({{"node_type", "array"},
                     {"data_type", zarr_type_name(packing_.to, 3)},
                     {"chunk_grid", named("regular", {{"chunk_shape", grid_.chunk}})},
                     {"chunk_key_encoding", named("default", {{"separator", "/"}})},
                     {"attributes", attributes}});
    metadata["codecs"].push_back(named("bytes", {{"endian", "little"}}));
    if (compression_ != Compression::kNone) metadata["codecs"].push_back(named(codec, options));
    if (unnamed < names.size()) metadata["dimension_names"] = names;
    return {{"zarr.json", metadata}};
  }

  Spec spec_;
  Compression compression_;
  int version_;
  OutputFolder& folder_;
  std::string level_;  // the array's folder within an OME image
};

class ZarrSink final : public Sink {
 public:
  ZarrSink(const std::string& path, const std::string& part, OutputSettings settings, Job& job)
      : name_(path),
        settings_(std::move(settings)),
        job_(job),
        store_(job.follow(path.substr(0, path.find_last_not_of('/') + 1))),
        part_(path_in_store(part, path)) {
    require_room();
    folder_.emplace(name_, !part_.empty() && is_zarr_node(store_) ? store_ / "hidden" : store_, job);
  }

  [[nodiscard]] Needs needs() const override { return {.file = true}; }
  void accept(const Spec& spec) const override { choose_chunk(spec, settings_); }

  Opened open(const Spec& spec, const Workspace& host) override {
    if (!writer_) note_lost_geometry(spec, "", true, name_, "Zarr", *host.log);
    if (!writer_) writer_.emplace(spec, settings_, version_, folder_.value());
    return writer_->open();
  }

  Written write(const Array& array, const Workspace& host) override {
    if (array.spec.sparse()) return write(to_dense(array, host), host);
    write_through(open(array.spec, host), array, host);
    return {array.spec};
  }

  void sync() override {
    writer_.value().finish();
    if (!settings_.attribute.first.empty())
      folder_.value().set_attribute(settings_.attribute.first, settings_.attribute.second);
    folder_.value().sync();
  }

  void commit() override {
    require_room();
    fs::path target = store_;
    for (const fs::path& name : part_) {
      make_group(target);
      target /= name;
    }
    folder_.value().move_to(target);
  }

 private:
  // Only a store is replaced, and of a store's parts only an array, or an image that has nothing but one.
  void require_room() {
    fs::path folder = store_;
    for (auto next = part_.begin(); fs::exists(folder); folder /= *next++) {
      const std::optional<ZarrNode> node = ZarrNode::read(folder, name_);
      if (!node && !(fs::is_directory(folder) && is_bare(folder)))
        fail(ErrorKind::kFile, "{} exists and is not a Zarr store, so it is not replaced.",
             folder == store_ ? name_ : folder.native());
      if (node && folder == store_ && !part_.empty()) version_ = node->version;
      if (next != part_.end() && node && node->is_array)
        refuse("{} is an array, so it can have no {} in it.", folder.native(), next->native());
      if (next != part_.end()) continue;
      const auto is_more = [](const fs::directory_entry& entry) {
        return entry.is_directory() && entry.path().filename() != "0";
      };
      if (node && !part_.empty() && !node->is_array && std::any_of(fs::directory_iterator(folder), {}, is_more))
        refuse("{}:{} is a group, and an array would replace all that it holds. Name an array in it.", name_,
               part_.native());
      return;
    }
  }

  // Empty but for what another job is writing at this moment.
  static bool is_bare(const fs::path& folder) {
    return std::all_of(fs::directory_iterator(folder), {}, [&](const fs::directory_entry& entry) {
      return entry.path().filename().native().starts_with(".gpukit-") || is_zarr_node(folder);
    });
  }

  // A group's summary of its members would hide the new one, so it is taken out. Readers then look for themselves.
  void make_group(const fs::path& folder) const {
    if (mkdir(folder.c_str(), ACCESSPERMS & ~job_.umask) != 0 && errno != EEXIST)
      fail(ErrorKind::kFile, "cannot write {}: {}.", name_, system_message());
    fs::remove(folder / ".zmetadata");
    std::optional<ZarrNode> group = ZarrNode::read(folder, name_);
    NodeFiles files = group ? NodeFiles() : group_files(version_, Attributes::object());
    if (group && !member_of(group->metadata, "consolidated_metadata").is_null()) {
      group->metadata.erase("consolidated_metadata");
      files["zarr.json"] = group->metadata;
    }
    for (auto file = files.rbegin(); file != files.rend(); ++file) {
      OutputFile output(fs::absolute(folder / file->first), job_);
      output.append(json_text(file->second));
      output.commit();
    }
  }

  std::string name_;
  OutputSettings settings_;
  Job& job_;
  fs::path store_;
  fs::path part_;
  int version_ = 3;  // an array in a store of version 2 has to be of that too
  std::optional<OutputFolder> folder_;
  std::optional<ZarrWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> open_zarr_sink(const std::string& path, const std::string& part, const OutputSettings& settings,
                                     Job& job) {
  if (path == "-" || asks_for_gzip(path)) refuse("a Zarr store is a folder, so it cannot be a stream or be gzipped.");
  return std::make_unique<ZarrSink>(path, part, settings, job);
}

}  // namespace gpukit::io
