// Reads WAV and FLAC through libsndfile, a stretch of time on each thread.
#include <algorithm>
#include <bit>

#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/sound/handle.hpp"
#include "lib/io/sound/wav_chunks.hpp"

namespace gpukit::io {
namespace {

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
  SoundSource(InputFile file, const Reading& reading) : FileSource(std::move(file)) {
    const bool flac = file_.head(4) == "fLaC" || file_.head(3) == "ID3";
    if (!flac) wav_ = survey_wav(file_, reading);
    SF_INFO info = handles_.lease()->info;
    channels_ = info.channels;
    seekable_ = info.seekable != 0;
    if (info.frames == SF_COUNT_MAX) info.frames = count_frames();  // FLAC from a pipe
    // Some writers count wrongly, so the count is believed only where it ends within the last block.
    constexpr Index kLongestBlock = 16384;
    const int encoding = info.format & SF_FORMAT_SUBMASK;
    const bool in_blocks =
        encoding == SF_FORMAT_IMA_ADPCM || encoding == SF_FORMAT_MS_ADPCM || encoding == SF_FORMAT_GSM610;
    if (in_blocks && wav_.frames > 0 && wav_.frames > info.frames - std::min(kLongestBlock, info.frames / 2 - 1))
      info.frames = std::min<Index>(info.frames, *wav_.frames);
    const int bits = wav_.padded_24_bits ? 24 : integer_bits(info.format);
    Spec spec{floating_type(false, bits == 32 || encoding == SF_FORMAT_DOUBLE),
              info.channels == 1 ? Shape{info.frames} : Shape{info.frames, info.channels}};
    file_.admit_parts(static_cast<double>(info.frames) * info.channels * static_cast<double>(size_of(spec.dtype)));
    spec.metadata.sample_rate = info.samplerate;
    spec.metadata.origin.sound_bits = bits;
    set_spec(spec, flac ? "FLAC" : "WAV");
    if (wav_.padded_24_bits) unused_byte_is_highest_ = is_highest_byte_unused();
  }

  // GSM can be read only from its start.
  [[nodiscard]] std::optional<Chunks> chunks() const override {
    if (!seekable_ || spec().stored() == 0) return std::nullopt;
    Shape chunk = spec().shape;
    chunk[0] = std::min(frames_together(), chunk[0]);
    return Chunks{{spec().shape, chunk}, [this, chunk](const Shape& position, const Workspace& host) {
                    Array part = host.allocate({spec().dtype, chunk});
                    const Index first = position[0] * chunk[0];
                    read(first, std::min(chunk[0], spec().shape[0] - first), part.data());
                    return part;
                  }};
  }

  Array load(const Workspace& host) override {
    file_.admit(static_cast<double>(spec().bytes()));
    Array array = host.allocate(spec());
    if (!seekable_) handles_.clear();
    host.workers.with_threads(seekable_ ? host.workers.threads() : 1)
        .for_ranges(spec().shape[0], frames_together(), [&](Index begin, Index end) {
          read(begin, end - begin, array.data() + begin * channels_ * size_of(array.dtype()));
        });
    return array;
  }

 private:
  // A FLAC file has to be searched for each.
  [[nodiscard]] Index frames_together() const { return std::max<Index>((Index{1} << 18) / channels_, 4096); }

  [[nodiscard]] std::unique_ptr<SoundHandle> open() const {
    return std::make_unique<SoundHandle>(Seekable(file_, wav_.patches), SFM_READ, SF_INFO(),
                                         file_.name() + " is a damaged or unsupported sound file");
  }

  void read(Index first, Index frames, void* samples) const {
    const auto sound = handles_.lease();
    const bool there = !seekable_ || SNDFILE_CALL(sf_seek)(sound->get(), 0, SEEK_CUR) == first ||
                       SNDFILE_CALL(sf_seek)(sound->get(), first, SEEK_SET) == first;
    const Index count =
        !there                    ? 0
        : wav_.padded_24_bits     ? SNDFILE_CALL(sf_readf_int)(sound->get(), static_cast<int*>(samples), frames)
        : is_double(spec().dtype) ? SNDFILE_CALL(sf_readf_double)(sound->get(), static_cast<double*>(samples), frames)
                                  : SNDFILE_CALL(sf_readf_float)(sound->get(), static_cast<float*>(samples), frames);
    sound->bytes.rethrow();
    if (count < frames || SNDFILE_CALL(sf_error)(sound->get()) != 0) file_.reject("is truncated or damaged.");
    for (std::int32_t& word :
         std::span(static_cast<std::int32_t*>(samples), wav_.padded_24_bits ? frames * channels_ : 0))
      word = std::bit_cast<std::int32_t>(static_cast<float>(unused_byte_is_highest_ ? word << 8 : word) * 0x1p-31F);
  }

  // Calls use(samples) for one stretch after another, as words of 32 bits.
  template <class Use>
  void scan(const Use& use) const {
    const std::unique_ptr<SoundHandle> sound = open();
    std::vector<std::int32_t> words(static_cast<size_t>(kGrain));
    while (const Index frames = SNDFILE_CALL(sf_readf_int)(sound->get(), words.data(), kGrain / channels_))
      use(std::span(words).first(static_cast<size_t>(frames * channels_)));
  }

  // Of 24 bits in 32, ALSA leaves the highest byte unused, and others the lowest.
  [[nodiscard]] bool is_highest_byte_unused() const {
    bool lowest_used = false;
    bool highest_used = false;
    scan([&](std::span<const std::int32_t> words) {
      for (const std::int32_t word : words) {
        lowest_used |= (word & 0xff) != 0;
        highest_used |= word >> 24 != 0 && word >> 24 != -1;
      }
    });
    if (lowest_used && highest_used)
      file_.reject("says that its samples have 24 bits, but they fill all four of their bytes.");
    return lowest_used;
  }

  [[nodiscard]] Index count_frames() const {
    Index samples = 0;
    scan([&](std::span<const std::int32_t> words) {
      samples += std::ssize(words);
      file_.admit_parts(static_cast<double>(samples) * sizeof(float));
    });
    return samples / channels_;
  }

  WavChunks wav_;
  Index channels_ = 1;
  bool seekable_ = false;
  bool unused_byte_is_highest_ = false;
  mutable ObjectPool<SoundHandle> handles_{[this] { return open(); }};
};

}  // namespace

std::unique_ptr<Source> open_sound(InputFile file, const Reading& reading) {
  return std::make_unique<SoundSource>(std::move(file), reading);
}

}  // namespace gpukit::io
