// Writes WAV and FLAC through libsndfile, from the first sample to the last.
#include "lib/arrays/conversion.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/sound/handle.hpp"
#include "lib/io/sound/samples.hpp"

namespace gpukit::io {
namespace {

// libsndfile's limits.
constexpr Index kMostWavChannels = 1024;
constexpr Index kMostFlacChannels = 8;
constexpr double kHighestFlacRate = 655350;
constexpr int kDeepestFlac = 24;

class SoundWriter final : public ArrayWriter {
 public:
  SoundWriter(const Beginning& beginning, bool flac)
      : start_(beginning),
        spool_(beginning.file, beginning.settings.scratch_folder),
        bits_(sample_bits(beginning.spec, beginning.settings)),
        info_{.samplerate = static_cast<int>(sample_rate_of(beginning.spec, beginning.settings)),
              .channels = beginning.spec.rank() == 2 ? static_cast<int>(beginning.spec.shape[1]) : 1} {
    if (flac && (bits_ == 0 || bits_ > kDeepestFlac)) {
      bits_ = kDeepestFlac;
      beginning.note("the samples are rounded to 24 bits, the most that FLAC holds. To choose the size, use --bits.");
    }
    const Index sample_bytes = bits_ > 0 ? bits_ / 8 : size_of(float_type());
    const bool large = beginning.spec.stored() * sample_bytes > UINT32_MAX - kGrain;
    const int encoding = bits_ == 0   ? (sample_bytes == 8 ? SF_FORMAT_DOUBLE : SF_FORMAT_FLOAT)
                         : bits_ == 8 ? (flac ? SF_FORMAT_PCM_S8 : SF_FORMAT_PCM_U8)
                                      : SF_FORMAT_PCM_16 + bits_ / 8 - 2;
    info_.format = (flac ? SF_FORMAT_FLAC : large ? SF_FORMAT_RF64 : SF_FORMAT_WAV) | encoding;
  }

  Sink::Opened open() override {
    return {[this](Index offset, std::span<const std::byte> bytes) {
              if (offset == 0) start_anew();
              const auto piece = static_cast<size_t>(8 * kGrain * size_of(start_.spec.dtype));
              for (size_t done = 0; done < bytes.size(); done += piece)
                append(bytes.subspan(done, std::min(piece, bytes.size() - done)));
            },
            true};
  }

  void finish() override {
    if (!sound_) {
      start_anew();
      SNDFILE_CALL(sf_command)(sound_->get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);  // an empty FLAC file would have none
    }
    sound_->close();
    spool_.finish(sound_->bytes.size(), start_.host.workers);
    note_clipped(clipped_, start_);
  }

 private:
  [[nodiscard]] DType float_type() const { return floating_type(false, start_.spec.dtype == DType::kFloat64); }

  void start_anew() {
    sound_.reset();
    sound_.emplace(Seekable(spool_), SFM_WRITE, info_, "cannot write " + start_.file.name());
    SNDFILE_CALL(sf_command)(sound_->get(), SFC_SET_ADD_PEAK_CHUNK, nullptr,
                             SF_FALSE);  // it would hold the time of day
    waiting_.clear();
    clipped_ = 0;
  }

  // libsndfile takes whole frames, so the start of one waits for the next call.
  void append(std::span<const std::byte> values) {
    const DType given = start_.spec.dtype;
    const Index count = std::ssize(values) / size_of(given);
    const DType type = bits_ > 0 ? DType::kInt32 : float_type();
    waiting_.resize(waiting_.size() + static_cast<size_t>(count * size_of(type)));
    void* const place = waiting_.data() + std::ssize(waiting_) - count * size_of(type);
    if (bits_ > 0) {
      const std::span levels(static_cast<std::int32_t*>(place), static_cast<size_t>(count));
      clipped_ += quantise(values.data(), given, bits_, levels, start_.host.workers);
      for (std::int32_t& level : levels) level <<= 32 - bits_;
    } else {
      cast_values({values.data(), given, place, type, count}, start_.host.workers);
    }
    const Index frames = std::ssize(waiting_) / size_of(type) / info_.channels;
    const void* const first = waiting_.data();
    const Index written = bits_ > 0 ? SNDFILE_CALL(sf_writef_int)(sound_->get(), static_cast<const int*>(first), frames)
                          : type == DType::kFloat64
                              ? SNDFILE_CALL(sf_writef_double)(sound_->get(), static_cast<const double*>(first), frames)
                              : SNDFILE_CALL(sf_writef_float)(sound_->get(), static_cast<const float*>(first), frames);
    sound_->bytes.rethrow();
    if (written != frames)
      fail(ErrorKind::kFile, "cannot write {}: {}", start_.file.name(), SNDFILE_CALL(sf_strerror)(sound_->get()));
    waiting_.erase(waiting_.begin(), waiting_.begin() + frames * info_.channels * size_of(type));
  }

  Beginning start_;
  Spool spool_;
  int bits_;
  SF_INFO info_;
  std::optional<SoundHandle> sound_;
  std::vector<std::byte> waiting_;
  Index clipped_ = 0;
};

void accept_sound(const Spec& spec, const OutputSettings& settings, const std::string& name, Index most_channels,
                  double highest_rate) {
  if (is_complex(spec.dtype)) {
    refuse(
        "the result is complex, which {} cannot hold. Write a .npy or .sigmf file, or end the chain with: then eval "
        "x.real",
        name);
  }
  if (spec.rank() < 1 || spec.rank() > 2 || (spec.rank() == 2 && (spec.shape[1] < 1 || spec.shape[1] > most_channels)))
    refuse("the result is {}, but {} holds a vector, or samples x channels with 1 to {} channels.",
           describe(spec.shape), name, most_channels);
  require_samples(spec, name);
  const double rate = sample_rate_of(spec, settings);
  if (rate == 0) refuse("{} needs a sample rate, and the input has none. Give it with --rate.", name);
  if (rate != std::rint(rate) || rate > highest_rate)
    refuse(
        "the rate is {} Hz, but {} takes a whole number up to {}. End the chain with, for example: then resample --to "
        "48000",
        rate, name, highest_rate);
}

}  // namespace

void accept_wav(const Spec& spec, const OutputSettings& settings, const std::string& name) {
  accept_sound(spec, settings, name, kMostWavChannels, INT32_MAX);
}

void accept_flac(const Spec& spec, const OutputSettings& settings, const std::string& name) {
  accept_sound(spec, settings, name, kMostFlacChannels, kHighestFlacRate);
  if (settings.sound_bits > kDeepestFlac) refuse("{} holds 24 bits at most. Write a .wav file.", name);
  // libsndfile keeps to the subset of FLAC that can be streamed.
  if (const double rate = sample_rate_of(spec, settings); rate > UINT16_MAX && std::fmod(rate, 10) != 0)
    refuse("the rate is {} Hz, but past 65535 {} takes only multiples of 10. Write a .wav file.", rate, name);
}

std::unique_ptr<ArrayWriter> begin_wav(const Beginning& beginning) {
  return std::make_unique<SoundWriter>(beginning, false);
}
std::unique_ptr<ArrayWriter> begin_flac(const Beginning& beginning) {
  return std::make_unique<SoundWriter>(beginning, true);
}

}  // namespace gpukit::io
