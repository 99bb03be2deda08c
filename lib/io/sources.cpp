#include "lib/io/sources.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "lib/io/arrays/sparse_input.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/headers.hpp"
#include "lib/io/radio/samples.hpp"
#include "lib/io/radio/sigmf.hpp"
#include "lib/io/text/table_options.hpp"
#include "lib/io/zarr/zarr.hpp"

namespace gpukit::io {
namespace {

bool has_parts(Opener* opener) {
  constexpr std::array kContainers{open_npy,  open_npz,  open_mat,    open_mat73,        open_tiff,
                                   open_fits, open_hdf5, open_netcdf, open_sigmf_archive};
  return std::ranges::count(kContainers, opener) > 0;
}

// Another source's array, with what --dims and --spacing say of its axes, and its container's list.
class LetteredSource final : public Source {
 public:
  LetteredSource(std::unique_ptr<Source> inner, Spec spec) : inner_(std::move(inner)), spec_(std::move(spec)) {}

  [[nodiscard]] const Spec& spec() const override { return spec_; }
  ByteReader reader() override { return inner_->reader(); }
  [[nodiscard]] std::optional<Chunks> chunks() const override { return inner_->chunks(); }
  void prefetch(const std::function<bool()>& wanted) override { inner_->prefetch(wanted); }

  Array load(const Workspace& host) override {
    Array array = inner_->load(host);
    array.spec.metadata = spec_.metadata;
    return array;
  }

 private:
  std::unique_ptr<Source> inner_;
  Spec spec_;
};

// A structured array is a table too, but its fields are picked by FILE:NAME.
std::unique_ptr<Source> as_table(std::unique_ptr<Source> source, const InputFile& file, const Reading& reading) {
  const TableSettings& given = reading.settings.table;
  if (!given.columns.empty() || !given.index.empty())
    reading.note(file, "--columns and --index apply to tables in text, so all its fields are read.");
  if (given.missing == Missing::kKeep) return source;
  if (source->spec().rank() != 2)
    refuse("--missing takes a table, but the records of {} have several axes.", file.name());
  Array table = source->load(reading.host);
  treat_missing(table, file, reading);
  return loaded_source(std::move(table), source->spec().metadata.origin.format);
}

std::unique_ptr<Source> open_file(const std::string& path, const Reading& reading) {
  const InputSettings& settings = reading.settings;
  const RadioType* const radio =
      settings.raw ? nullptr : radio_type_of_name(settings.raw_radio.empty() ? path : "." + settings.raw_radio);
  const bool paired = !settings.raw && !sigmf_partner(path).empty();
  if (reading.part_named && (paired || radio != nullptr))
    refuse("{} holds one array, so :{} picks nothing.", path, reading.part);
  if (paired) return open_sigmf_pair(path, reading);
  const bool raw = settings.raw || radio != nullptr;
  const bool unzip = !raw || asks_for_gzip(path);  // raw values may begin with gzip's signature by chance
  const auto screen = [&](const InputFile& file, std::string_view head) {
    if (!raw) recognise(file, head, settings.triplets);
  };
  InputFile file(path, reading.job, settings.limit, [&](const InputFile& pipe, std::string_view head) {
    if (!is_gzip(head)) screen(pipe, head);
  });
  if (unzip && is_gzip(file.head(2))) file = gunzip(file, screen, reading.host.workers);
  const std::string head = file.head(InputFile::kHead);
  if (radio != nullptr && (settings.raw_radio.empty() || is_raw(file, head, {.spec = {.shape = {-1}}}))) {
    const RadioLayout layout{.type = *radio, .end = file.size()};
    return open_radio(std::move(file), layout, "raw radio samples", reading);
  }
  Opener* const opener =
      settings.raw && is_raw(file, head, *settings.raw) ? open_raw : recognise(file, head, settings.triplets);
  if (reading.part_named && !has_parts(opener))
    refuse("{} holds one array, so :{} picks nothing.", file.name(), reading.part);
  const InputFile named = file.unpacked(file.name(), nullptr, 0);  // for notes
  std::unique_ptr<Source> source = opener(std::move(file), reading);
  if (settings.triplets && opener == open_table) source = from_triplets(std::move(source), named, reading);
  if (settings.symmetric && source->spec().sparse()) return with_both_triangles(std::move(source), named, reading);
  if (source->spec().metadata.origin.record) return as_table(std::move(source), named, reading);
  return source;
}

}  // namespace

Spec with_axes_given(Spec spec, const InputSettings& settings) {
  Metadata& metadata = spec.metadata;
  if (!settings.dims.empty() && settings.dims.size() == spec.rank()) {
    metadata.dims = settings.dims;
    metadata.alpha &= settings.dims.ends_with('C');
  }
  const std::vector<size_t> axes = spatial_axes(spec);
  if (settings.spacing.empty() || settings.spacing.size() != axes.size()) return spec;
  metadata.geometry.scales.resize(spec.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisScale& scale = metadata.geometry.scales[axes[i]];
    const Length& given = settings.spacing[i];
    if (std::abs(std::abs(in_unit(scale, given.unit).spacing) / given.value - 1) < 1e-6) {
      scale = in_unit(scale, short_unit(given.unit));
      continue;
    }
    // The header's coordinates rest on the spacing that is overruled.
    if (Placement& placement = metadata.geometry.placement; placement.header && scale.spacing != 0)
      placement.first[axes[i]] = NAN;
    scale = {given.value, 0, short_unit(given.unit)};
    metadata.geometry.resolution = {};
  }
  return spec;
}

std::string parse_dims(const std::string& text) {
  std::string dims = text;
  for (char& letter : dims) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (dims.empty() || dims.find_first_not_of(kAxisLetters) != std::string::npos ||
      std::set(dims.begin(), dims.end()).size() < dims.size())
    refuse("'{}' is not a letter for each axis, from T, C, Z, Y and X, with none used twice", excerpt(text));
  return dims;
}

void parse_raw(const std::string& text, InputSettings& settings) {
  settings.raw.reset();
  settings.raw_radio = radio_type_of_name("." + text) != nullptr ? text : "";
  if (!settings.raw_radio.empty()) return;
  const auto parts = split(text, ":");
  if (parts.size() > 3) refuse("'{}' is not DTYPE[:SHAPE[:OFFSET]], such as uint16:1080x1920", text);
  const Shape shape = parts.size() > 1 ? parse_indices(parts[1], "xX,", -1) : Shape{-1};
  if (std::ranges::count(shape, -1) > 1) refuse("only one extent can be -1");
  const bool big_endian = parts[0].ends_with("be");
  const std::string_view type = parts[0].substr(0, parts[0].size() - (big_endian || parts[0].ends_with("le") ? 2 : 0));
  settings.raw = {.spec = {parse_dtype(type), shape},
                  .offset = parts.size() == 3 ? parse_index(parts[2], 0) : 0,
                  .big_endian = big_endian};
}

std::pair<std::string, std::string> split_part(const std::string& word, const Job& job) {
  const auto exists = [&](const std::string& path) { return access(job.locate(path).c_str(), F_OK) == 0; };
  if (word.find(':') == std::string::npos || exists(word)) return {word, ""};
  for (size_t colon = word.rfind(':'); colon != std::string::npos && colon > 0; colon = word.rfind(':', colon - 1)) {
    if (exists(word.substr(0, colon))) return {word.substr(0, colon), word.substr(colon + 1)};
  }
  return {word, ""};
}

bool is_store(const std::string& path, const Job& job) { return path != "-" && is_zarr_node(job.locate(path)); }

std::unique_ptr<Source> open_source(const std::string& word, const InputSettings& settings, Job& job,
                                    const Workspace& host) {
  const auto [path, part] = split_part(word, job);
  std::string unread;
  Records contents;
  const Reading reading{settings, job, host, part.empty() ? settings.pick : part, !part.empty(), unread, contents};
  try {
    std::unique_ptr<Source> source = is_store(path, job) ? open_zarr(path, reading) : open_file(path, reading);
    Spec given = with_axes_given(source->spec(), settings);
    if (!contents.list.empty()) given.metadata.origin.contents = std::make_shared<Contents>(Contents{contents});
    if (given != source->spec()) source = std::make_unique<LetteredSource>(std::move(source), given);
    source->unread = unread;
    return source;
  } catch (const OnlyListed& container) {
    Array nothing = host.allocate({DType::kFloat32, {0}});
    nothing.spec.metadata.origin.contents = std::make_shared<Contents>(Contents{contents, false});
    return loaded_source(std::move(nothing), container.format);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory || std::string_view(error.what()).starts_with(path)) throw;
    fail(ErrorKind::kMemory, "{}: {}", path, error.what());
  }
}

}  // namespace gpukit::io
