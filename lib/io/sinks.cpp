#include "lib/io/sinks.hpp"

#include <unistd.h>

#include <set>

#include "lib/arrays/conversion.hpp"
#include "lib/core/chart.hpp"
#include "lib/io/bare_sink.hpp"
#include "lib/io/charts/canvas.hpp"
#include "lib/io/charts/writer.hpp"
#include "lib/io/headers.hpp"
#include "lib/io/pictures/fitting.hpp"
#include "lib/io/pictures/png_writer.hpp"
#include "lib/io/zarr/zarr.hpp"

namespace gpukit::io {
namespace {

// --name wins over the results' own names. Those that have none are numbered, as NumPy does it.
std::vector<std::string> member_names(const Format& format, const OutputSettings& settings,
                                      std::vector<std::string> names) {
  if (names.size() == 1 && !settings.name.empty()) return {settings.name};
  if (const auto given = split(settings.name, ","); !settings.name.empty()) {
    if (given.size() != names.size() || std::set(given.begin(), given.end()).size() != names.size())
      refuse("there are {} results, so --name needs as many different names, separated by commas.", names.size());
    return {given.begin(), given.end()};
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty())
      names[i] = &format == &kNpz || names.size() > 1 ? fmt::format("arr_{}", i) : &format == &kHdf5 ? "data" : "A";
    if (&format == &kMat || &format == &kMat73) std::ranges::replace(names[i], '.', '_');
  }
  if (std::set(names.begin(), names.end()).size() != names.size())
    refuse("two results in one file have the same name. Tell them apart with --name or --as.");
  return names;
}

Sink::Needs needs_of(const Format& format, const OutputSettings& settings) {
  constexpr double kJpegSample = 2e-9;  // seconds of one core
  constexpr double kPngSample = 1.2e-8;
  Sink::Needs needs{.picture = format.holds == Holds::kPicture, .file = true};
  if (&format == &kJpeg)
    needs.card_encoding = {.seconds = kJpegSample, .break_even = kJpegBreakEven, .shares_launches = true};
  if (&format == &kPng) needs.card_encoding = {.seconds = kPngSample, .threaded = true};
  if (!needs.picture || settings.tone.range || settings.tone.colormap) return needs;
  if (format.samples == Samples::kByte) needs.deepest = DType::kUint8;
  if (format.samples == Samples::kByteOrWord) needs.deepest = DType::kUint16;
  return needs;
}

class FileSink final : public Sink {
 public:
  // A part names the one result, or the group of several.
  FileSink(const Format& format, const std::string& path, const std::string& part, const OutputSettings& settings,
           Job& job, std::vector<std::string> names)
      : format_(format),
        settings_(settings),
        owned_(std::make_unique<OutputFile>(path, job)),
        names_(member_names(format_, settings, std::move(names))) {
    if (names_.size() > 1 && !format_.several)
      refuse("there are {} results, but {} holds one. Write a .npz file.", names_.size(), file_.name());
    for (std::string& name : names_) {
      if (!part.empty() || !format_.several) name = names_.size() == 1 ? part : fmt::format("{}/{}", part, name);
    }
    settings_.amends |= format_.amendable && (!part.empty() || !settings.name.empty());
    if (settings_.amends && !file_.seekable())
      refuse("an array can be added only to a plain file, which {} is not.", file_.name());
  }

  [[nodiscard]] Needs needs() const override { return needs_of(format_, settings_); }

  void accept(const Spec& spec) const override {
    if (settings_.sample_rate && !settings_.stages_take_rate) accept_rate(spec);
    if (&format_ == &kSvg && !draws_chart(spec))
      refuse("{} can hold only a plot, and the result is not one. End the chain with: then plot", file_.name());
    if (draws_chart(spec)) return;
    if (wants_picture()) accept_picture(spec, format_, settings_.tone, file_.name());
    if (format_.accept != nullptr) format_.accept(spec, settings_, file_.name());
    for (const std::string& name : names_) {
      if (&format_ == &kMat || &format_ == &kMat73) accept_mat(spec, name, file_.name());
    }
    if (format_.holds == Holds::kMatrix && spec.rank() > 2)
      refuse("the result is {}, but {} holds at most two axes. Write a .npy file.", describe(spec.shape), file_.name());
  }

  [[nodiscard]] Spec as_stored(const Spec& spec) const override { return draws_chart(spec) ? page_spec() : spec; }

  Opened open(const Spec& spec, const Workspace& host) override {
    if (!writer_ && !spec.sparse()) writer_ = begin(spec, names_[0], host);
    return writer_ ? writer_->open() : Opened();
  }

  BandWriter open_bands(const Spec& spec, const Workspace& host) override {
    if (&format_ == &kPng && !draws_chart(spec) && needs().deepest && spec.dtype == DType::kUint8 && spec.rank() == 3)
      return open_png_bands(spec, file_);
    const Opened opened = open(spec, host);
    if (!opened.writer) return {};
    return [opened, offset = Index{0}](const Array& band, const Workspace& /*host*/) mutable {
      opened.writer(offset, {band.data(), static_cast<size_t>(band.spec.bytes())});
      offset += band.spec.bytes();
    };
  }

  Written write(const Array& array, const Workspace& host) override {
    if (const Opened opened = open(array.spec, host); opened.writer || opened.boxes) {
      write_through(opened, array, host);
      return {
          as_stored(wants_picture() && array.dtype() == DType::kBool ? array.spec.with(DType::kUint8) : array.spec)};
    }
    if (wants_picture()) {
      note_losses(array.spec, host);
      const Toned fitted = fit_picture(array, format_, settings_, file_.name(), host);
      format_.write({fitted.picture, file_, settings_, host});
      return as_written(fitted);
    }
    if (array.spec.sparse() && !format_.sparse) return write(to_dense(array, host), host);
    note_losses(array.spec, host);
    format_.write({array, file_, settings_, host, {{names_[0], array}}});
    return {array.spec};
  }

  void write_together(std::span<const Array* const> arrays, const Workspace& host) override {
    for (size_t i = 0; i < arrays.size() && format_.write == nullptr; ++i) {
      const std::unique_ptr<ArrayWriter> writer = begin(arrays[i]->spec, names_[i], host);
      write_through(writer->open(), *arrays[i], host);
      writer->finish();
    }
    if (format_.write == nullptr) return;
    Writing writing{*arrays[0], file_, settings_, host};
    for (size_t i = 0; i < arrays.size(); ++i) writing.members.push_back({names_[i], *arrays[i]});
    format_.write(writing);
  }

  std::optional<Written> write_on_card(const Array& array, const Workspace& workspace) override {
    if ((&format_ != &kPng && &format_ != &kJpeg) || draws_chart(array.spec)) return std::nullopt;
    try {
      const std::optional<Toned> fitted = fit_picture_on_card(array, format_, settings_.tone, workspace);
      if (!fitted) return std::nullopt;
      note_losses(array.spec, workspace);
      format_.write({fitted->picture, file_, settings_, workspace});
      return as_written(*fitted);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kMemory) throw;
      return std::nullopt;  // a card that is short of memory fails before the first byte is written
    }
  }

  void sync() override {
    if (writer_) writer_->finish();
    if (writer_) second_ = writer_->take_second_file();
    if (!settings_.attribute.first.empty()) file_.set_attribute(settings_.attribute.first, settings_.attribute.second);
    if (settings_.hand_over) return;
    if (second_) second_->sync();
    file_.sync();
  }

  void commit() override {
    for (std::unique_ptr<OutputFile>* const file : {&second_, &owned_}) {
      if (*file) settings_.hand_over ? settings_.hand_over(std::move(*file)) : (*file)->commit();
    }
  }

 private:
  [[nodiscard]] bool wants_picture() const { return format_.holds == Holds::kPicture; }

  void accept_rate(const Spec& spec) const {
    if (format_.holds != Holds::kRecording)
      refuse("--rate applies to the commands for signals and to WAV, FLAC and SigMF files, but {} is none of those.",
             file_.name());
    require_same_rate(spec, *settings_.sample_rate, "the input");
  }

  std::unique_ptr<ArrayWriter> begin(const Spec& spec, const std::string& name, const Workspace& host) {
    if (draws_chart(spec)) return begin_chart({spec, file_, settings_, host, name}, format_);
    auto writer = format_.begin != nullptr ? format_.begin({spec, file_, settings_, host, name}) : nullptr;
    if (writer) note_losses(spec, host);
    return writer;
  }

  // A picture's resolution stands in for its spacing.
  void note_losses(const Spec& spec, const Workspace& host) const {
    const bool keeps_spacing =
        format_.keeps_spacing || (format_.keeps_tags && spec.metadata.geometry.resolution.known());
    note_lost_geometry(spec, format_.coordinates_title, keeps_spacing, file_.name(), format_.title, *host.log);
    if (spec.metadata.camera && &format_ != &kPng && &format_ != &kJpeg && format_.write != write_webp) {
      host.log->note(fmt::format("{}: a camera's EXIF and XMP are not written to {}. JPEG, PNG and WebP keep them.",
                                 file_.name(), format_.title));
    }
    const bool loses_columns = spec.metadata.origin.record && !format_.keeps_fields;
    if (loses_columns || (spec.metadata.row_names && !format_.keeps_row_names)) {
      host.log->note(fmt::format("{}: the names of the {} are not written to {}. CSV keeps them.", file_.name(),
                                 loses_columns ? "columns" : "rows", format_.title));
    }
  }

  // A format that can hold the numbers gets those, unless colours are asked for.
  [[nodiscard]] bool draws_chart(const Spec& spec) const {
    const bool keeps_values = format_.samples == Samples::kAny || format_.samples == Samples::kFloat;
    return spec.metadata.chart && wants_picture() &&
           (!keeps_values || spec.metadata.chart->always_drawn || settings_.tone.range || settings_.tone.colormap);
  }

  static Written as_written(const Toned& fitted) {
    Spec stored = fitted.picture.spec;
    if (stored.shape.back() == 1) stored.shape.pop_back();
    return {stored, fitted.clipped};
  }

  const Format& format_;
  OutputSettings settings_;
  std::unique_ptr<OutputFile> owned_;
  OutputFile& file_ = *owned_;
  std::unique_ptr<OutputFile> second_;   // of a format that has two
  std::vector<std::string> names_;       // of the arrays that it takes
  std::unique_ptr<ArrayWriter> writer_;  // if it takes the one in parts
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

}  // namespace

void require_same_rate(const Spec& spec, double given, const std::string& name) {
  if (const double own = spec.metadata.sample_rate; own > 0 && own != given) {
    refuse(
        "{} has a rate of {} Hz, so --rate {} would change its length and pitch. Resample it instead, with: resample "
        "--to {}",
        name, own, given, given);
  }
}

Sink::Needs needs_of(const std::string& path, const OutputSettings& settings) {
  return needs_of(choose_format(path, settings), settings);
}

std::unique_ptr<Sink> open_sink(const std::string& word, const OutputSettings& settings, Job& job,
                                std::vector<std::string> names) {
  const Format& format = choose_format(word, settings);
  const auto [path, part] = split_output(word);
  if (&format == &kZarr && names.size() > 1)
    refuse("there are {} results, but {} takes one. Write a .npz or .h5 file.", names.size(), word);
  std::unique_ptr<Sink> sink = &format == &kZarr
                                   ? open_zarr_sink(path, part, settings, job)
                                   : std::make_unique<FileSink>(format, path, part, settings, job, std::move(names));
  return settings.bare ? without_metadata(std::move(sink), path) : std::move(sink);
}

std::unique_ptr<Sink> open_printer(Job& job) { return std::make_unique<Printer>(job); }

}  // namespace gpukit::io
