// WAV and FLAC, through libsndfile.
#include <sndfile.h>

#include <algorithm>
#include <mutex>

#include "lib/core/conversion.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/files/seekable.hpp"
#include "lib/io/sonames.hpp"

#define SNDFILE_CALL(name) GPUKIT_FUNCTION(library<kLibSndfile>(), name)

namespace gpukit::io {
namespace {

constexpr Index kMostChannels = 1024;  // libsndfile's

using OwnedSound = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

// `opening` starts the message.
OwnedSound open_stream(Seekable& bytes, int mode, SF_INFO& info, const std::string& opening) {
  SF_VIRTUAL_IO calls{
      [](void* self) { return Seekable::of(self).size(); },
      [](sf_count_t offset, int whence, void* self) { return Seekable::of(self).seek(offset, whence); },
      [](void* data, sf_count_t count, void* self) { return std::max<Index>(Seekable::of(self).read(data, count), 0); },
      [](const void* data, sf_count_t count, void* self) {
        return std::max<Index>(Seekable::of(self).write(data, count), 0);
      },
      [](void* self) { return Seekable::of(self).position(); },
  };
  static std::mutex mutex;  // the cause of a failure to open is kept once for the process
  const std::scoped_lock lock(mutex);
  OwnedSound sound(SNDFILE_CALL(sf_open_virtual)(&calls, mode, &info, &bytes), SNDFILE_CALL(sf_close));
  bytes.rethrow();
  if (!sound) fail(ErrorKind::kFile, "{}: {}", opening, SNDFILE_CALL(sf_strerror)(nullptr));
  return sound;
}

// libsndfile shortens a truncated WAV file without a word. A program that wrote to a pipe could not know the length,
// and has left one near 2^31 or 2^32 in its place.
void require_whole_wav(const InputFile& file) {
  constexpr Index kChunkHeader = 8;
  const bool big_endian = file.head(4) == "RIFX";
  std::optional<Index> long_size;  // RF64's
  for (Index offset = 12; offset + kChunkHeader <= file.size();) {
    const std::string header = file.text(offset, kChunkHeader);
    const Index size = read_number<std::uint32_t>(&header[4], big_endian);
    offset += kChunkHeader;
    if (header.starts_with("ds64")) long_size = read_number<Index>(file.text(offset + 8, 8).data());
    if (header.starts_with("data")) {
      if (size == 0 && !long_size && file.size() - offset > InputFile::kHead)
        file.reject("is damaged: its header gives no length, as when a recording was cut off.");
      const bool unknown = !long_size && size % (Index{1} << 31) >= 0x7fff0000;
      if (!unknown && long_size.value_or(size) > file.size() - offset) break;
      return;
    }
    offset += size + size % 2;
  }
  file.reject("is truncated.");
}

int integer_bits(int format) {
  switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8: return 8;
    case SF_FORMAT_PCM_24: return 24;
    case SF_FORMAT_PCM_32: return 32;
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE: return 0;
    default: return 16;  // companded and ADPCM samples too
  }
}

class SoundSource final : public FileSource {
 public:
  explicit SoundSource(InputFile file) : FileSource(std::move(file)) {
    const bool flac = file_.head(4) == "fLaC" || file_.head(3) == "ID3";
    if (!flac) require_whole_wav(file_);
    Seekable bytes(file_);
    SF_INFO info{};
    const OwnedSound sound = open(bytes, info);
    if (info.frames == SF_COUNT_MAX) info.frames = count_frames(sound.get(), info.channels);  // FLAC from a pipe
    file_.admit(static_cast<double>(info.frames) * info.channels * sizeof(float));
    Spec spec{DType::kFloat32, info.channels == 1 ? Shape{info.frames} : Shape{info.frames, info.channels}};
    spec.metadata.sample_rate = info.samplerate;
    spec.metadata.origin.sound_bits = integer_bits(info.format);
    set_spec(spec, flac ? "FLAC" : "WAV");
  }

  Array load(const Workspace& host) override {
    Seekable bytes(file_);
    SF_INFO info{};
    const OwnedSound sound = open(bytes, info);
    Array array = host.allocate(spec());
    const Index frames = spec().shape[0];
    for (Index done = 0; done < frames; done += kGrain) {
      host.workers.check_cancelled();
      const Index wanted = std::min(kGrain, frames - done);
      float* const samples = array.data<float>() + done * info.channels;
      const Index count = SNDFILE_CALL(sf_readf_float)(sound.get(), samples, wanted);
      bytes.rethrow();
      if (count < wanted || SNDFILE_CALL(sf_error)(sound.get()) != 0) file_.reject("is truncated or damaged.");
      // The largest 32-bit samples round up to 1.
      if (integer_bits(info.format) == 32) std::replace(samples, samples + count * info.channels, 1.0F, 1 - 0x1p-24F);
    }
    return array;
  }

 private:
  OwnedSound open(Seekable& bytes, SF_INFO& info) const {
    return open_stream(bytes, SFM_READ, info, file_.name() + " is a damaged or unsupported sound file");
  }

  Index count_frames(SNDFILE* sound, int channels) const {
    std::vector<float> samples(static_cast<size_t>(kGrain));
    Index frames = 0;
    while (const Index count = SNDFILE_CALL(sf_readf_float)(sound, samples.data(), kGrain / channels)) {
      frames += count;
      file_.admit(static_cast<double>(frames) * channels * sizeof(float));
    }
    return frames;
  }
};

// The integer types that are samples as they stand, as SciPy writes them.
int bits_of_type(DType dtype) {
  return dtype == DType::kUint8 || dtype == DType::kInt16 || dtype == DType::kInt32
             ? 8 * static_cast<int>(size_of(dtype))
             : 0;
}

}  // namespace

std::unique_ptr<Source> open_sound(InputFile file, const Reading& /*reading*/) {
  return std::make_unique<SoundSource>(std::move(file));
}

void accept_wav(const Spec& spec, const OutputSettings& settings, const std::string& name) {
  if (is_complex(spec.dtype))
    refuse("the result is complex, which {} cannot hold. Write a .npy file, or choose a --part of a transform.", name);
  if (spec.rank() < 1 || spec.rank() > 2 || (spec.rank() == 2 && (spec.shape[1] < 1 || spec.shape[1] > kMostChannels)))
    refuse("the result is {}, but sound is N, or N x 1 to {} channels.", describe(spec.shape), kMostChannels);
  if (!is_floating(spec.dtype) && (spec.metadata.sample_rate > 0 || bits_of_type(spec.dtype) == 0)) {
    refuse("the result is {}, but sound lies between -1 and 1. For integer samples in {}, use --bits, not --dtype.",
           name_of(spec.dtype), name);
  }
  if (spec.metadata.sample_rate == 0 && !settings.sample_rate)
    refuse("{} needs a sample rate, and the input has none. Give it with --rate.", name);
  if (const double rate = settings.sample_rate.value_or(1); rate != std::rint(rate) || rate > INT32_MAX)
    refuse("--rate is {}, but {} takes a whole number below 2^31.", rate, name);
}

void write_wav(const Writing& writing) {
  const Array& array = writing.array;
  const Metadata& metadata = array.spec.metadata;
  const int own_bits = bits_of_type(array.dtype());
  const int bits = writing.settings.sound_bits.value_or(own_bits > 0 ? own_bits : metadata.origin.sound_bits);
  const int encoding = bits == 0   ? (array.dtype() == DType::kFloat64 ? SF_FORMAT_DOUBLE : SF_FORMAT_FLOAT)
                       : bits == 8 ? SF_FORMAT_PCM_U8
                                   : SF_FORMAT_PCM_16 + bits / 8 - 2;
  const bool large =
      array.spec.stored() * (bits > 0 ? bits / 8 : std::max<Index>(size_of(array.dtype()), 4)) > UINT32_MAX - kGrain;
  SF_INFO info{
      .samplerate = static_cast<int>(writing.settings.sample_rate.value_or(static_cast<double>(metadata.sample_rate))),
      .channels = array.spec.rank() == 2 ? static_cast<int>(array.shape()[1]) : 1,
      .format = (large ? SF_FORMAT_RF64 : SF_FORMAT_WAV) | encoding};
  Seekable bytes(writing.file);
  OwnedSound sound = open_stream(bytes, SFM_WRITE, info, "cannot write " + writing.file.name());
  SNDFILE_CALL(sf_command)(sound.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);  // it would hold the time of day
  SNDFILE_CALL(sf_command)(sound.get(), SFC_SET_NORM_DOUBLE, nullptr, SF_FALSE);

  const double full = bits > 0 ? std::ldexp(1.0, bits - 1) : 1;
  const double gain = own_bits > 0 ? std::ldexp(full, 1 - own_bits) : full;
  const double zero = array.dtype() == DType::kUint8 ? 128 : 0;
  Index clipped = 0;
  std::vector<double> samples;
  for (Index done = 0; done < array.spec.stored(); done += std::ssize(samples)) {
    samples.resize(static_cast<size_t>(std::min(kGrain / info.channels * info.channels, array.spec.stored() - done)));
    cast_values({array.data() + done * size_of(array.dtype()), array.dtype(), samples.data(), DType::kFloat64,
                 std::ssize(samples)},
                writing.host.workers);
    for (double& sample : samples) {
      if (bits == 0) break;
      const double level = std::rint((sample - zero) * gain);
      sample = std::isnan(level) ? 0 : std::clamp(level, -full, full - 1);
      clipped += sample != level && level != full ? 1 : 0;
    }
    if (SNDFILE_CALL(sf_write_double)(sound.get(), samples.data(), std::ssize(samples)) != std::ssize(samples)) {
      bytes.rethrow();
      fail(ErrorKind::kFile, "cannot write {}: {}", writing.file.name(), SNDFILE_CALL(sf_strerror)(sound.get()));
    }
  }
  sound.reset();
  bytes.finish();
  if (clipped > 0) writing.host.log->note(fmt::format("{} sample(s) outside -1 to 1 were clipped.", clipped));
}

}  // namespace gpukit::io
