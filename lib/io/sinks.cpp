#include "lib/io/sinks.hpp"

#include <unistd.h>

#include <set>

#include "lib/arrays/conversion.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/pictures/chart.hpp"
#include "lib/io/pictures/fitting.hpp"
#include "lib/io/pictures/png_writer.hpp"

namespace gpukit::io {
namespace {

constexpr Format picture(std::string_view title, Writer* write, Samples samples, std::string_view channels,
                         bool keeps_tags = false, Index longest_side = INT32_MAX, Index most_samples = INT64_MAX) {
  return {title, write, Holds::kPicture, false, samples, channels, keeps_tags, longest_side, most_samples};
}

constexpr Format kNpy{".npy", write_npy};
constexpr Format kNpz{".npz", write_npz, Holds::kArray, true};
constexpr Format kRaw{"raw", write_raw};
constexpr Format kMat{"MATLAB", write_mat};
constexpr Format kMat73{"MATLAB 7.3", write_mat73};
constexpr Format kMatrixMarket{"Matrix Market", write_matrix_market, Holds::kMatrix, true};
constexpr Format kCsv{"CSV", write_csv, Holds::kMatrix};
constexpr Format kTsv{"TSV", write_tsv, Holds::kMatrix};
constexpr Format kText{"text", write_text, Holds::kMatrix};
constexpr Format kWav{"WAV", write_wav, Holds::kSound};
constexpr Format kPng = picture("PNG", write_png, Samples::kByteOrWord, "1234", true);
constexpr Format kJpeg = picture("JPEG", write_jpeg, Samples::kByte, "13", true, 65500);
constexpr Format kTiff = picture("TIFF", write_tiff, Samples::kAny, "", true);
constexpr Format kWebp = picture("WebP", write_webp, Samples::kByte, "34", true, 16383);
constexpr Format kBmp = picture("BMP", write_bmp, Samples::kByte, "134", true, INT32_MAX, Index{4000} << 20);
constexpr Format kTga = picture("TGA", write_tga, Samples::kByte, "1234", false, UINT16_MAX);
constexpr Format kHdr = picture("HDR", write_hdr, Samples::kFloat, "3");
constexpr Format kPfm = picture("PFM", write_pfm, Samples::kFloat, "13");
constexpr Format kPnm = picture("PNM", write_pnm, Samples::kByteOrWord, "13");
constexpr Format kPbm = picture("PBM", write_pbm, Samples::kByte, "1");
constexpr Format kPgm = picture("PGM", write_pnm, Samples::kByteOrWord, "1");
constexpr Format kPpm = picture("PPM", write_pnm, Samples::kByteOrWord, "3");
constexpr Format kPam = picture("PAM", write_pam, Samples::kByteOrWord, "1234");

bool holds_several(const Format& format) { return &format == &kNpz || &format == &kMat || &format == &kMat73; }

// --name wins over the results' own names. Those that have none are numbered, as NumPy does it.
std::vector<std::string> member_names(const Format& format, const OutputSettings& settings,
                                      std::vector<std::string> names) {
  if (names.size() == 1 && !settings.name.empty()) return {settings.name};
  if (const auto given = split(settings.name, ","); !settings.name.empty()) {
    if (given.size() != names.size() || std::set(given.begin(), given.end()).size() != names.size())
      refuse("there are {} results, so --name needs as many different names, parted by commas.", names.size());
    return {given.begin(), given.end()};
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = &format != &kNpz && names.size() == 1 ? "A" : fmt::format("arr_{}", i);
    if (&format != &kNpz) std::ranges::replace(names[i], '.', '_');
  }
  if (std::set(names.begin(), names.end()).size() != names.size())
    refuse("two results in one file have the same name. Tell them apart with --name or --as.");
  return names;
}

Sink::Needs needs_of(const Format& format, const OutputSettings& settings) {
  constexpr double kJpegSample = 2e-9;  // seconds of one core
  constexpr double kPngSample = 1.2e-8;
  Sink::Needs needs{.picture = format.holds == Holds::kPicture, .file = true};
  if (&format == &kJpeg) needs.card_encoding = {kJpegSample, Library::kNvjpeg};
  if (&format == &kPng) needs.card_encoding = {.seconds = kPngSample, .threaded = true};
  if (!needs.picture || settings.tone.range || settings.tone.colormap) return needs;
  if (format.samples == Samples::kByte) needs.deepest = DType::kUint8;
  if (format.samples == Samples::kByteOrWord) needs.deepest = DType::kUint16;
  return needs;
}

class FileSink final : public Sink {
 public:
  FileSink(const std::string& path, const OutputSettings& settings, Job& job, std::vector<std::string> names)
      : format_(choose_format(path, settings)),
        settings_(settings),
        owned_(std::make_unique<OutputFile>(path, job)),
        names_(member_names(format_, settings, std::move(names))) {
    if (names_.size() > 1 && !holds_several(format_))
      refuse("there are {} results, but {} holds one. Write a .npz file.", names_.size(), file_.name());
  }

  [[nodiscard]] Needs needs() const override { return needs_of(format_, settings_); }

  void accept(const Spec& spec) const override {
    if (settings_.sample_rate && &format_ != &kWav && !chart_of(spec))
      refuse("--rate applies to WAV files and to a spectrogram's chart, but {} is neither.", file_.name());
    if (const Index own = spec.metadata.chart ? spec.metadata.chart->sample_rate : spec.metadata.sample_rate;
        own > 0 && settings_.sample_rate && *settings_.sample_rate != static_cast<double>(own)) {
      refuse("the input has a rate of {} Hz, so --rate {} would change its length and pitch. Resample it instead.", own,
             *settings_.sample_rate);
    }
    if (wants_picture() && !chart_of(spec)) accept_picture(spec, format_, settings_.tone, file_.name());
    if (&format_ == &kWav) accept_wav(spec, settings_, file_.name());
    for (const std::string& name : names_) {
      if (&format_ == &kMat || &format_ == &kMat73) accept_mat(spec, name, file_.name());
    }
    if (format_.holds == Holds::kMatrix && spec.rank() > 2)
      refuse("the result is {}, but {} holds at most two axes. Write a .npy file.", describe(spec.shape), file_.name());
  }

  Opened open(const Spec& spec) override {
    if ((&format_ != &kNpy && &format_ != &kRaw) || spec.sparse() || spec.metadata.origin.record) return {};
    const std::string header = &format_ == &kNpy ? npy_header(spec) : "";
    if (!file_.seekable()) {
      return {[this, header](Index offset, std::span<const std::byte> bytes) {
                if (offset == 0) file_.append(header);
                file_.append(as_text(bytes));
              },
              true};
    }
    file_.reserve(std::ssize(header) + spec.bytes());
    file_.write_at(0, header);
    return {[this, start = std::ssize(header)](Index offset, std::span<const std::byte> bytes) {
      file_.write_at(start + offset, as_text(bytes));
    }};
  }

  BandWriter open_bands(const Spec& spec) override {
    if (&format_ == &kPng && needs().deepest && spec.dtype == DType::kUint8 && spec.rank() == 3)
      return open_png_bands(spec, file_);
    const Opened opened = open(spec);
    if (!opened.writer) return {};
    return [opened, offset = Index{0}](const Array& band, const Workspace& /*host*/) mutable {
      opened.writer(offset, {band.data(), static_cast<size_t>(band.spec.bytes())});
      offset += band.spec.bytes();
    };
  }

  Written write(const Array& array, const Workspace& host) override {
    if (wants_picture()) {
      const std::optional<Chart> chart = chart_of(array.spec);
      const Array page = chart ? draw_chart(array, *chart, settings_, host) : Array();
      const Toned fitted =
          fit_picture(chart ? page : array, format_, chart ? OutputSettings() : settings_, file_.name(), host);
      format_.write({fitted.picture, file_, settings_, host});
      return as_written(fitted);
    }
    if (array.spec.sparse() && !format_.sparse) return write(to_dense(array, host), host);
    if (const Opened opened = array.spec.stored() > 0 ? open(array.spec) : Opened(); opened.writer) {
      for (Index offset = 0; offset < array.spec.bytes(); offset += kWriteBytes) {
        host.workers.check_cancelled();
        opened.writer(offset,
                      {array.data() + offset, static_cast<size_t>(std::min(kWriteBytes, array.spec.bytes() - offset))});
      }
    } else {
      format_.write({array, file_, settings_, host, {{names_[0], array}}});
    }
    return {array.spec};
  }

  void write_together(std::span<const Array* const> arrays, const Workspace& host) override {
    Writing writing{*arrays[0], file_, settings_, host};
    for (size_t i = 0; i < arrays.size(); ++i) writing.members.push_back({names_[i], *arrays[i]});
    format_.write(writing);
  }

  std::optional<Written> write_on_card(const Array& array, const Workspace& workspace) override {
    if ((&format_ != &kPng && &format_ != &kJpeg) || workspace.card->device().codec() == nullptr) return std::nullopt;
    if (chart_of(array.spec)) return std::nullopt;
    try {
      const std::optional<Toned> fitted = fit_picture_on_card(array, format_, settings_.tone, workspace);
      if (!fitted) return std::nullopt;
      const Writing writing{fitted->picture, file_, settings_, workspace};
      if (&format_ == &kPng) write_png(writing);
      return &format_ == &kPng || write_jpeg_on_card(writing) ? std::optional(as_written(*fitted)) : std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kMemory) throw;
      return std::nullopt;  // a card that is short of memory fails before the first byte is written
    }
  }

  void sync() override {
    if (!settings_.hand_over) file_.sync();
  }

  void commit() override { settings_.hand_over ? settings_.hand_over(std::move(owned_)) : file_.commit(); }

 private:
  [[nodiscard]] bool wants_picture() const { return format_.holds == Holds::kPicture; }

  // A format that can hold the numbers gets those, unless colours are asked for.
  [[nodiscard]] std::optional<Chart> chart_of(const Spec& spec) const {
    const bool keeps_values = format_.samples == Samples::kAny || format_.samples == Samples::kFloat;
    return keeps_values && !settings_.tone.range && !settings_.tone.colormap ? std::nullopt : spec.metadata.chart;
  }

  static Written as_written(const Toned& fitted) {
    Spec stored = fitted.picture.spec;
    if (stored.shape.back() == 1) stored.shape.pop_back();
    return {stored, fitted.clipped};
  }

  static constexpr Index kWriteBytes = Index{64} << 20;

  const Format& format_;
  OutputSettings settings_;
  std::unique_ptr<OutputFile> owned_;
  OutputFile& file_ = *owned_;
  std::vector<std::string> names_;  // of the arrays that it takes
};

class Printer final : public Sink {
 public:
  explicit Printer(Job& job) : terminal_(isatty(job.output) != 0), file_("-", job) {}

  Written write(const Array& array, const Workspace& host) override {
    print_array({array, file_, {}, host}, terminal_);
    return {array.spec};
  }

  void write_together(std::span<const Array* const> arrays, const Workspace& host) override {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (i > 0) file_.append("\n");
      write(*arrays[i], host);
    }
  }

  void commit() override {}

 private:
  bool terminal_;
  OutputFile file_;
};

const Format* format_of_name(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  if (asks_for_gzip(name)) name.resize(name.size() - 3);
  for (const auto& [extension, format] : format_choices()) {
    if (name.ends_with("." + extension)) return format;
  }
  if (path == "-" || path.starts_with("/dev/")) return &kNpy;
  refuse("the name {} does not say which format to write. End it in .{}, or use --format.", path,
         names_of(format_choices(), ", ."));
}

}  // namespace

const Choices<const Format*>& format_choices() {
  static const Choices<const Format*> kChoices{
      {"npy", &kNpy},          {"npz", &kNpz},  {"mat", &kMat},   {"mat73", &kMat73}, {"raw", &kRaw}, {"bin", &kRaw},
      {"mtx", &kMatrixMarket}, {"csv", &kCsv},  {"tsv", &kTsv},   {"txt", &kText},    {"png", &kPng}, {"jpg", &kJpeg},
      {"jpeg", &kJpeg},        {"tif", &kTiff}, {"tiff", &kTiff}, {"webp", &kWebp},   {"bmp", &kBmp}, {"tga", &kTga},
      {"hdr", &kHdr},          {"pfm", &kPfm},  {"pnm", &kPnm},   {"pbm", &kPbm},     {"pgm", &kPgm}, {"ppm", &kPpm},
      {"pam", &kPam},          {"wav", &kWav}};
  return kChoices;
}

const Format& choose_format(const std::string& path, const OutputSettings& settings) {
  const Format* const format = settings.format ? *settings.format : format_of_name(path);
  if (format->holds != Holds::kPicture && (settings.tone.range || settings.tone.colormap))
    refuse("--range and --colormap apply to pictures, but {} is not one.", path);
  if (format != &kWav && settings.sound_bits) refuse("--bits applies to WAV files, but {} is not one.", path);
  if (!holds_several(*format) && !settings.name.empty())
    refuse("--name applies to .npz and .mat files, but {} is neither.", path);
  return *format;
}

bool holds_several(const std::string& path, const OutputSettings& settings) {
  return holds_several(settings.format ? **settings.format : *format_of_name(path));
}

OutputSettings settings_that_apply(const std::string& path, OutputSettings settings) {
  const Format& format = settings.format ? **settings.format : *format_of_name(path);
  if (format.holds != Holds::kPicture) settings.tone = {};
  if (&format != &kWav) settings.sound_bits.reset();
  if (&format != &kWav && format.holds != Holds::kPicture) settings.sample_rate.reset();
  if (!holds_several(format)) settings.name.clear();
  return settings;
}

Sink::Needs needs_of(const std::string& path, const OutputSettings& settings) {
  return needs_of(choose_format(path, settings), settings);
}

std::unique_ptr<Sink> open_sink(const std::string& path, const OutputSettings& settings, Job& job,
                                std::vector<std::string> names) {
  return std::make_unique<FileSink>(path, settings, job, std::move(names));
}

std::unique_ptr<Sink> open_printer(Job& job) { return std::make_unique<Printer>(job); }

}  // namespace gpukit::io
