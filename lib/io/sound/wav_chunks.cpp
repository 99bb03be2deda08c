#include "lib/io/sound/wav_chunks.hpp"

#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

constexpr Index kChunkHeader = 8;
constexpr int kPcm = 1;

struct Chunk {
  std::string type;
  Index start;  // of its contents
  Index size;
};

class ChunkReader {
 public:
  explicit ChunkReader(const InputFile& file) : file_(file), big_endian_(file.head(4) == "RIFX") {}

  template <class T>
  [[nodiscard]] Index number(Index offset) const {
    return static_cast<Index>(read_number<T>(file_.text(offset, sizeof(T)).data(), big_endian_));
  }

  template <class T>
  [[nodiscard]] Seekable::Patch patch(Index offset, Index value) const {
    std::string bytes;
    put<T>(bytes, value);
    if (big_endian_) std::ranges::reverse(bytes);
    return {offset, bytes};
  }

  [[nodiscard]] Chunk at(Index offset) const {
    return {file_.text(offset, 4), offset + kChunkHeader, number<std::uint32_t>(offset + 4)};
  }

  // Whether a chunk's header stands here, as opposed to samples.
  [[nodiscard]] bool has_chunk_at(Index offset) const {
    if (offset + kChunkHeader > file_.size()) return false;
    const Chunk chunk = at(offset);
    return std::ranges::all_of(chunk.type, [](char c) { return c >= ' ' && c <= '~'; }) &&
           chunk.size <= file_.size() - chunk.start;
  }

 private:
  const InputFile& file_;
  bool big_endian_;
};

void note_what_is_left(const Chunk& chunk, const InputFile& file, const Reading& reading) {
  bool kept = chunk.type == "bext" || chunk.type == "iXML" || chunk.type == "cue " || chunk.type == "smpl" ||
              lower_case(chunk.type) == "id3 ";
  const std::string list =
      chunk.type == "LIST" ? file.text(chunk.start, std::min({chunk.size, kGrain, file.size() - chunk.start})) : "";
  for (const char* const tag : {"INAM", "IART", "ICMT", "ICRD", "labl"}) kept |= list.find(tag) != std::string::npos;
  if (kept) reading.leave_out("its tags or markers");
}

// Whether what follows the samples that the header counts is more of them. Otherwise it is chunks, a tag or padding.
bool goes_on(const Chunk& data, const ChunkReader& chunks, const InputFile& file) {
  const Index end = data.start + data.size;
  if (file.size() - end < kChunkHeader || chunks.has_chunk_at(end) || chunks.has_chunk_at(end + data.size % 2))
    return false;
  const std::string rest = file.text(end + data.size % 2, std::min(file.size() - end - 1, 2 * InputFile::kHead));
  if (rest.starts_with("ID3") || rest.starts_with("TAG") || rest.starts_with("APETAGEX") || rest.starts_with("LIST"))
    return false;
  return data.size == 0 || std::ssize(rest) > InputFile::kHead || rest.find_first_not_of('\0') != std::string::npos;
}

}  // namespace

WavChunks survey_wav(const InputFile& file, const Reading& reading) {
  const ChunkReader chunks(file);
  WavChunks found;
  std::optional<Index> long_size;  // RF64's
  Index offset = 12;
  for (; offset + kChunkHeader <= file.size() && file.text(offset, 4) != "data";) {
    const Chunk chunk = chunks.at(offset);
    offset = chunk.start + chunk.size + chunk.size % 2;
    note_what_is_left(chunk, file, reading);
    if (chunk.type == "ds64") long_size = chunks.number<Index>(chunk.start + 8);
    if (chunk.type == "fact" && chunk.size >= 4) found.frames = chunks.number<std::uint32_t>(chunk.start);
    if (chunk.type != "fmt ") continue;
    const auto word = [&](Index at) { return chunks.number<std::uint16_t>(chunk.start + at); };
    found.padded_24_bits = word(0) == kPcm && word(14) == 24 && word(12) == 4 * word(2);
    if (found.padded_24_bits) found.patches.push_back(chunks.patch<std::uint16_t>(chunk.start + 14, 32));
  }
  if (offset + kChunkHeader > file.size()) file.reject("is truncated.");
  Chunk data = chunks.at(offset);
  // A program that wrote to a pipe could not know the length, and has left one near 2^31 or 2^32 in its place.
  const bool unknown = !long_size && data.size % (Index{1} << 31) >= 0x7fff0000 && data.size > file.size() - data.start;
  data.size = unknown ? file.size() - data.start : long_size.value_or(data.size);
  if (data.size < 0 || data.size > file.size() - data.start) file.reject("is truncated.");
  const bool longer = goes_on(data, chunks, file);
  if (longer && (long_size || file.size() > UINT32_MAX))
    file.reject("has more sound than the length in its header, which cannot be mended past 4 GiB. Read it with --raw.");
  if (longer) {
    reading.note(file,
                 "its header gives too short a length, as when a recording was cut off. All its samples were read.");
    found.patches.push_back(chunks.patch<std::uint32_t>(4, file.size() - kChunkHeader));
    found.patches.push_back(chunks.patch<std::uint32_t>(data.start - 4, file.size() - data.start));
    found.frames.reset();
  }
  for (offset = data.start + data.size + data.size % 2; !longer && chunks.has_chunk_at(offset);) {
    const Chunk chunk = chunks.at(offset);
    note_what_is_left(chunk, file, reading);
    offset = chunk.start + chunk.size + chunk.size % 2;
  }
  return found;
}

}  // namespace gpukit::io
