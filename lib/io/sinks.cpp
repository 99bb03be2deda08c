#include "lib/io/sinks.hpp"

#include <unistd.h>

#include <algorithm>

#include "lib/core/conversion.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/gzip.hpp"

namespace gpukit::io {
namespace {

bool is_picture(Format format) { return format == Format::kPng || format == Format::kJpeg || format == Format::kBmp; }

class FileSink final : public Sink {
 public:
  FileSink(const std::string& path, const OutputSettings& settings, Job& job)
      : format_(choose_format(path, settings)), settings_(settings), file_(path, job) {}

  [[nodiscard]] bool wants_picture() const override { return is_picture(format_); }

  void accept(const Spec& spec) const override {
    if (is_picture(format_)) {
      accept_picture(spec);
    } else if (format_ != Format::kNpy && spec.rank() > 2) {
      refuse("the result is {}, but {} holds at most two axes. Write a .npy file.", describe(spec.shape), file_.name());
    }
  }

  Opened open(const Spec& spec) override {
    if (format_ != Format::kNpy || spec.sparse()) return {};
    const std::string header = npy_header(spec);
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

  Written write(const Array& array, const Workspace& host) override {
    if (format_ == Format::kMatrixMarket) {
      write_matrix_market(array, file_, host.workers);
      return {array.spec};
    }
    return array.spec.sparse() ? write_dense(to_dense(array, host), host) : write_dense(array, host);
  }

  void commit() override { file_.commit(); }

 private:
  void accept_picture(const Spec& spec) const {
    if (is_complex(spec.dtype))
      refuse("the result is complex, which {} cannot hold. Write a .npy file, or choose a --part of a transform.",
             file_.name());
    const Index channels = spec.rank() == 3 ? spec.shape[2] : 1;
    if (spec.rank() < 2 || spec.rank() > 3 || channels > 4 || element_count(spec.shape) == 0) {
      refuse("the result is {}, but a picture is H x W, or H x W x 1 to 4 channels. Write a .npy file.",
             describe(spec.shape));
    }
    if (settings_.tone.colormap && channels > 1)
      refuse("the result has {} channels, but --colormap colours one.", channels);
    const Index longest = format_ == Format::kJpeg ? 65500 : INT32_MAX;
    if (std::max(spec.shape[0], spec.shape[1]) > longest ||
        (format_ == Format::kBmp && spec.shape[0] * spec.shape[1] > INT32_MAX / 4)) {
      refuse("the result is {}, which is too large for the format of {}. Write a .png or .npy file.",
             describe(spec.shape), file_.name());
    }
  }

  Written write_dense(const Array& array, const Workspace& host) {
    if (is_picture(format_)) return write_picture(array, host);
    if (format_ == Format::kNpy) {
      open(array.spec).writer(0, {array.data(), static_cast<size_t>(array.spec.bytes())});
    } else {
      write_table(array, format_ == Format::kCsv ? ',' : format_ == Format::kTsv ? '\t' : ' ', file_, host.workers);
    }
    return {array.spec};
  }

  Written write_picture(const Array& array, const Workspace& host) {
    const auto [picture, clipped] =
        to_picture(array, settings_.tone, format_ == Format::kPng ? DType::kUint16 : DType::kUint8, host);
    Spec stored = picture.spec;
    if (format_ == Format::kPng) {
      write_png(picture, file_, host.workers);
    } else if (format_ == Format::kJpeg) {
      write_jpeg(picture, static_cast<int>(settings_.quality), file_, *host.log);
      stored.shape[2] = stored.shape[2] < 3 ? 1 : 3;
    } else {
      write_bmp(picture, file_);
      if (stored.shape[2] == 2) stored.shape[2] = 4;
    }
    if (stored.shape[2] == 1) stored.shape.pop_back();
    return {stored, clipped};
  }

  Format format_;
  OutputSettings settings_;
  OutputFile file_;
};

class Printer final : public Sink {
 public:
  explicit Printer(Job& job) : terminal_(isatty(job.output) != 0), file_("-", job) {}

  Written write(const Array& array, const Workspace& host) override {
    print_array(array, terminal_, file_, host.workers);
    return {array.spec};
  }

  void commit() override {}

 private:
  bool terminal_;
  OutputFile file_;
};

Format format_of_name(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  if (asks_for_gzip(name)) name.resize(name.size() - 3);
  for (const auto& [extension, format] : format_choices()) {
    if (name.ends_with("." + extension)) return format;
  }
  if (path == "-" || path.starts_with("/dev/")) return Format::kNpy;
  refuse("the name {} does not say which format to write. End it in .{}, or use --format.", path,
         names_of(format_choices(), ", ."));
}

}  // namespace

const Choices<Format>& format_choices() {
  static const Choices<Format> kChoices{{"npy", Format::kNpy},  {"mtx", Format::kMatrixMarket}, {"csv", Format::kCsv},
                                        {"tsv", Format::kTsv},  {"txt", Format::kText},         {"png", Format::kPng},
                                        {"jpg", Format::kJpeg}, {"jpeg", Format::kJpeg},        {"bmp", Format::kBmp}};
  return kChoices;
}

Format choose_format(const std::string& path, const OutputSettings& settings) {
  const Format format = settings.format ? *settings.format : format_of_name(path);
  if (!is_picture(format) && (settings.tone.range || settings.tone.colormap))
    refuse("--range and --colormap apply to pictures, but {} is not one.", path);
  return format;
}

std::unique_ptr<Sink> open_sink(const std::string& path, const OutputSettings& settings, Job& job) {
  return std::make_unique<FileSink>(path, settings, job);
}

std::unique_ptr<Sink> open_printer(Job& job) { return std::make_unique<Printer>(job); }

}  // namespace gpukit::io
