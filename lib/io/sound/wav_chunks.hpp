// What libsndfile gets wrong in a WAV file, or passes over in silence, as the file's chunks show it.
#pragma once

#include "lib/io/codecs.hpp"
#include "lib/io/files/seekable.hpp"

namespace gpukit::io {

struct WavChunks {
  std::vector<Seekable::Patch> patches;  // under which libsndfile reads it rightly
  std::optional<Index> frames;           // of compressed sound, whose last block has filler
  bool padded_24_bits = false;           // each sample has four bytes, and is to be read as 32 bits
};

// Refuses a file that is truncated.
WavChunks survey_wav(const InputFile& file, const Reading& reading);

}  // namespace gpukit::io
