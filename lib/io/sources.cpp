#include "lib/io/sources.hpp"

#include <unistd.h>

#include <set>

#include "lib/io/codecs.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/text/table_rows.hpp"

namespace gpukit::io {
namespace {

bool has_parts(Opener* opener) {
  return opener == open_npy || opener == open_npz || opener == open_mat || opener == open_mat73 || opener == open_tiff;
}

// Another source's array, with what --dims and --spacing say of its axes.
class LetteredSource final : public Source {
 public:
  LetteredSource(std::unique_ptr<Source> inner, Spec spec) : inner_(std::move(inner)), spec_(std::move(spec)) {}

  [[nodiscard]] const Spec& spec() const override { return spec_; }
  ByteReader reader() override { return inner_->reader(); }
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

Spec with_axes_given(Spec spec, const InputSettings& settings) {
  Metadata& metadata = spec.metadata;
  if (!settings.dims.empty() && settings.dims.size() == spec.rank()) {
    metadata.dims = settings.dims;
    metadata.alpha &= settings.dims.ends_with('C');
  }
  const std::vector<size_t> axes = spatial_axes(spec);
  if (settings.spacing.empty() || settings.spacing.size() != axes.size()) return spec;
  metadata.scales.resize(spec.rank());
  for (size_t i = 0; i < axes.size(); ++i)
    metadata.scales[axes[i]] = {settings.spacing[i].value, 0, settings.spacing[i].unit};
  return spec;
}

}  // namespace

std::string parse_dims(const std::string& text) {
  std::string dims = text;
  for (char& letter : dims) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (dims.empty() || dims.find_first_not_of(kAxisLetters) != std::string::npos ||
      std::set(dims.begin(), dims.end()).size() < dims.size())
    refuse("'{}' is not a letter for each axis, from T, C, Z, Y and X, with none twice", excerpt(text));
  return dims;
}

BinaryLayout parse_raw_layout(const std::string& text) {
  const auto parts = split(text, ":");
  if (parts.size() < 2 || parts.size() > 3) refuse("'{}' is not DTYPE:SHAPE[:OFFSET], such as uint16:1080x1920", text);
  const bool big_endian = parts[0].ends_with("be");
  const std::string_view type = parts[0].substr(0, parts[0].size() - (big_endian || parts[0].ends_with("le") ? 2 : 0));
  return {.spec = {parse_dtype(type), parse_indices(parts[1], "xX,", 0)},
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

std::unique_ptr<Source> open_source(const std::string& word, const InputSettings& settings, Job& job,
                                    const Workspace& host) {
  const auto [path, part] = split_part(word, job);
  const bool raw = settings.raw.has_value();
  const bool unzip = !raw || asks_for_gzip(path);  // raw values may begin with gzip's signature by chance
  const auto screen = [raw](const InputFile& file, std::string_view head) {
    if (!raw) recognise(file, head);
  };
  try {
    InputFile file(path, job, settings.limit, [&](const InputFile& pipe, std::string_view head) {
      if (!is_gzip(head)) screen(pipe, head);
    });
    if (unzip && is_gzip(file.head(2))) file = gunzip(file, screen, host.workers);
    const std::string head = file.head(InputFile::kHead);
    Opener* const opener = raw && is_raw(file, head, *settings.raw) ? open_raw : recognise(file, head);
    if (!part.empty() && !has_parts(opener)) refuse("{} holds one array, so :{} picks nothing.", file.name(), part);
    std::string unread;
    const Reading reading{settings, job, host, part.empty() ? settings.pick : part, !part.empty(), unread};
    const InputFile named = file.unpacked(file.name(), nullptr, 0);  // for notes
    std::unique_ptr<Source> source = opener(std::move(file), reading);
    if (source->spec().metadata.origin.record) source = as_table(std::move(source), named, reading);
    if (const Spec given = with_axes_given(source->spec(), settings); given != source->spec())
      source = std::make_unique<LetteredSource>(std::move(source), given);
    source->unread = unread;
    return source;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory || std::string_view(error.what()).starts_with(path)) throw;
    fail(ErrorKind::kMemory, "{}: {}", path, error.what());
  }
}

}  // namespace gpukit::io
