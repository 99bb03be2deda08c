// The Netpbm family: PBM, PGM and PPM, plain (P1 to P3) and binary (P4 to P6), PAM (P7), and PFM (Pf, PF).
#include <algorithm>
#include <utility>

#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

class Tokens {
 public:
  Tokens(std::string_view text, const InputFile& file) : rest_(text), file_(file) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view word(size_t longest = 64) {
    while (!rest_.empty() && (rest_[0] == '#' || is_space(rest_[0])))
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size()) : 1);
    if (rest_.empty()) file_.reject("is truncated.");
    size_t length = 0;
    while (length < std::min(longest, rest_.size()) && rest_[length] != '#' && !is_space(rest_[length])) ++length;
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  Index number(Index least, Index most, size_t longest = 64) {
    const std::string_view text = word(longest);
    const Index value = to_index(text).value_or(-1);
    if (value < least || value > most)
      file_.reject(
          fmt::format("is a damaged PNM file: '{}' is not a number from {} to {}.", excerpt(text), least, most));
    return value;
  }

 private:
  static bool is_space(char c) { return c <= ' ' && kSpaces.find(c) != std::string_view::npos; }

  std::string_view rest_;
  const InputFile& file_;
};

class PnmSource final : public PictureSource {
 public:
  PnmSource(InputFile file, const Reading& reading) : PictureSource(std::move(file)), kind_(file_.contents()[1]) {
    as_stored_ = reading.settings.stored;
    Tokens header(file_.contents().substr(2), file_);
    const bool floats = kind_ == 'f' || kind_ == 'F';
    if (kind_ == '7') {
      read_pam_header(header);
    } else {
      width_ = header.number(1, INT32_MAX);
      height_ = header.number(1, INT32_MAX);
      channels_ = kind_ == '3' || kind_ == '6' || kind_ == 'F' ? 3 : 1;
      if (floats) big_endian_ = read_scale(header) > 0;
      if (!floats && kind_ != '1' && kind_ != '4') most_ = header.number(1, UINT16_MAX);
    }
    const Spec stored = picture_spec(floats              ? DType::kFloat32
                                     : most_ > UINT8_MAX ? DType::kUint16
                                                         : DType::kUint8,
                                     height_, width_, channels_);
    set_picture(stored, floats ? "PFM" : "PNM", Orientation(floats ? 4 : 1), 8);
    samples_ = header.rest();
    if (kind_ <= '3') return;
    // One character ends the header, or two where a Windows program wrote it as text.
    const Index size = kind_ == '4' ? divide_up(width_, 8) * height_ : stored.bytes();
    if (samples_.starts_with('#')) samples_.remove_prefix(std::min(samples_.find('\n'), samples_.size()));
    Scanner body(samples_, file_);
    body.take(samples_.starts_with("\r\n") && std::ssize(samples_) >= size + 2 ? 2 : 1);
    samples_ = body.take(size);
    if (!trim(body.rest()).empty())
      reading.note(file_, fmt::format("ignoring {} bytes after the first picture.", body.rest().size()));
  }

 private:
  void read_pam_header(Tokens& header) {
    for (std::string_view key = header.word(); key != "ENDHDR"; key = header.word()) {
      if (key == "WIDTH") width_ = header.number(1, INT32_MAX);
      if (key == "HEIGHT") height_ = header.number(1, INT32_MAX);
      if (key == "DEPTH") channels_ = header.number(1, UINT16_MAX);
      if (key == "MAXVAL") most_ = header.number(1, UINT16_MAX);
    }
  }

  // Only its sign counts, which gives the byte order.
  double read_scale(Tokens& header) const {
    const double scale = to_real(header.word()).value_or(0);
    if (scale == 0 || !std::isfinite(scale)) file_.reject("is a damaged PFM file: it gives no scale.");
    return scale;
  }

  void decode(Array& stored, const Workspace& host) override {
    if (stored.dtype() == DType::kUint8) return decode_levels(stored.data<std::uint8_t>(), host.workers);
    if (stored.dtype() == DType::kUint16) return decode_levels(stored.data<std::uint16_t>(), host.workers);
    std::ranges::copy(samples_, stored.data<char>());
    if (big_endian_) swap_bytes({stored.data(), samples_.size()}, sizeof(float));
  }

  template <class T>
  void decode_levels(T* out, const Workers& workers) const {
    const Index count = height_ * width_ * channels_;
    const bool ink = kind_ == '1' || kind_ == '4';  // 1 is black
    std::vector<T> levels;
    for (Index level = 0; level <= most_; ++level)
      levels.push_back(as_stored_ ? static_cast<T>(level) : to_full_range<T>(ink ? 1 - level : level, most_));
    if (kind_ <= '3') {
      Tokens text(samples_, file_);
      for (Index i = 0; i < count; ++i) out[i] = levels[text.number(0, most_, ink ? 1 : 64)];
      return;
    }
    workers.for_ranges(count, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Index level = ink ? packed_sample(&samples_[i / width_ * divide_up(width_, 8)], i % width_, 1)
                                : read_number<T>(&samples_[i * sizeof(T)], true);
        if (level > most_)
          file_.reject(fmt::format("is a damaged PNM file: it has {} under a maximum of {}.", level, most_));
        out[i] = levels[level];
      }
    });
  }

  char kind_;
  Index width_ = 0;
  Index height_ = 0;
  Index channels_ = 1;
  Index most_ = 1;
  bool big_endian_ = true;
  bool as_stored_ = false;
  std::string_view samples_;
};

Index pnm_white(const Array& picture) { return picture.dtype() == DType::kUint8 ? UINT8_MAX : UINT16_MAX; }

void write_levels(const Writing& writing, const std::string& head) {
  write_rows(writing, head, false, [&](std::string& bytes, Index y) {
    const size_t start = bytes.size();
    bytes += row_of(writing.array, y);
    swap_bytes(std::as_writable_bytes(std::span(bytes)).subspan(start), size_of(writing.array.dtype()));
  });
}

}  // namespace

std::unique_ptr<Source> open_pnm(InputFile file, const Reading& reading) {
  return std::make_unique<PnmSource>(std::move(file), reading);
}

void write_pnm(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  write_levels(writing,
               fmt::format("P{}\n{} {}\n{}\n", shape[2] == 1 ? 5 : 6, shape[1], shape[0], pnm_white(writing.array)));
}

void write_pam(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  write_levels(writing, fmt::format("P7\nWIDTH {}\nHEIGHT {}\nDEPTH {}\nMAXVAL {}\nTUPLTYPE {}{}\nENDHDR\n", shape[1],
                                    shape[0], shape[2], pnm_white(writing.array), shape[2] < 3 ? "GRAYSCALE" : "RGB",
                                    shape[2] % 2 == 0 ? "_ALPHA" : ""));
}

void write_pbm(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  bool greys = false;
  write_rows(writing, fmt::format("P4\n{} {}\n", shape[1], shape[0]), false, [&](std::string& bytes, Index y) {
    for (Index x = 0; x < shape[1]; ++x) {
      const std::uint8_t level = writing.array.data<std::uint8_t>()[y * shape[1] + x];
      greys |= level != 0 && level != UINT8_MAX;
      if (x % 8 == 0) bytes += '\0';
      if (level < 128) bytes.back() = static_cast<char>(bytes.back() | 0x80 >> x % 8);
    }
  });
  if (greys)
    writing.host.log->note(writing.file.name() + ": PBM has no greys, so each became the nearer of black and white.");
}

void write_pfm(const Writing& writing) {
  const Shape& shape = writing.array.shape();
  write_rows(writing, fmt::format("P{}\n{} {}\n-1.0\n", shape[2] == 1 ? 'f' : 'F', shape[1], shape[0]), true,
             [&](std::string& bytes, Index y) { bytes += row_of(writing.array, y); });
}

}  // namespace gpukit::io
