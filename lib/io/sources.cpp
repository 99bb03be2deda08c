#include "lib/io/sources.hpp"

#include <unistd.h>

#include "lib/io/codecs.hpp"
#include "lib/io/files/gzip.hpp"

namespace gpukit::io {
namespace {

bool has_parts(Opener* opener) {
  return opener == open_npy || opener == open_npz || opener == open_mat || opener == open_mat73 || opener == open_tiff;
}

}  // namespace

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
  const auto screen = [raw](const InputFile& file, std::string_view head) { recognise(file, head, raw); };
  try {
    InputFile file(path, job, settings.limit, [&](const InputFile& pipe, std::string_view head) {
      if (!is_gzip(head)) screen(pipe, head);
    });
    if (unzip && is_gzip(file.head(2))) file = gunzip(file, screen, host.workers);
    Opener* const opener = recognise(file, file.head(InputFile::kHead), raw);
    if (!part.empty() && !has_parts(opener)) refuse("{} holds one array, so :{} picks nothing.", file.name(), part);
    return opener(std::move(file), {settings, job, host, part.empty() ? settings.pick : part, !part.empty()});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory || std::string_view(error.what()).starts_with(path)) throw;
    fail(ErrorKind::kMemory, "{}: {}", path, error.what());
  }
}

}  // namespace gpukit::io
