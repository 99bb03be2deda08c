// What the picture formats share.
#pragma once

#include "lib/io/codecs.hpp"
#include "lib/io/pictures/orientation.hpp"

namespace gpukit::io {

constexpr double kCentimetresAnInch = 2.54;

inline std::uint32_t pixels_a_metre(double an_inch) {
  return convert<std::uint32_t>(an_inch * 100 / kCentimetresAnInch);
}

// 300 an inch is stored as 11,811 a metre, and comes back as 300.
inline Resolution from_pixels_a_metre(std::uint32_t x, std::uint32_t y) {
  const auto an_inch = [](std::uint32_t a_metre) {
    const double exact = a_metre * kCentimetresAnInch / 100;
    return pixels_a_metre(std::rint(exact)) == a_metre ? std::rint(exact) : exact;
  };
  return {an_inch(x), an_inch(y)};
}

// Of two or four channels, the last is alpha.
inline Spec picture_spec(DType dtype, Index height, Index width, Index channels) {
  return {dtype,
          channels == 1 ? Shape{height, width} : Shape{height, width, channels},
          std::nullopt,
          {.dims = channels == 1 ? "YX" : "YXC", .alpha = channels == 2 || channels == 4}};
}

// For a picture whose palette is about to be applied. Its indices may be what the user is after, as in a label image.
inline void note_palette(const InputFile& file, const Reading& reading) {
  reading.note(file, "its palette was applied. --stored gives the indices.");
}

// Sample `index` of a row of `bits`-bit samples, highest bits first.
inline std::uint32_t packed_sample(const void* row, Index index, Index bits) {
  const Index end = (index + 1) * bits;
  std::uint64_t window = 0;
  for (Index at = index * bits / 8; at < divide_up(end, 8); ++at)
    window = window << 8 | static_cast<const std::uint8_t*>(row)[at];
  return static_cast<std::uint32_t>(window >> modulo(-end, 8) & ((std::uint64_t{1} << bits) - 1));
}

// From the range 0 to `most` to that of T, to the nearest level.
template <class T = std::uint8_t>
T to_full_range(std::uint64_t value, std::uint64_t most) {
  return static_cast<T>((value * kHighest<T> + most / 2) / most);
}

// A picture that is decoded as it is stored, and then turned upright.
class PictureSource : public FileSource {
 public:
  Array load(const Workspace& host) final {
    Array stored = host.allocate(orientation_.turned(spec()));
    decode(stored, host);
    Array upright = orientation_.upright(std::move(stored), host);
    upright.spec = spec();
    return upright;
  }

 protected:
  using FileSource::FileSource;

  // `best_ratio` is the most by which the format can shrink pixels, if there is such a bound.
  void set_picture(const Spec& stored, std::string_view format, Orientation orientation = {},
                   double best_ratio = HUGE_VAL) {
    if (stored.shape[0] <= 0 || stored.shape[1] <= 0) file_.reject(fmt::format("is a {} file without pixels.", format));
    const auto bytes = static_cast<double>(stored.bytes());
    file_.admit(bytes, bytes / best_ratio);
    orientation_ = orientation;
    set_spec(orientation.turned(stored), format);
  }

  [[nodiscard]] const Orientation& orientation() const { return orientation_; }

 private:
  virtual void decode(Array& stored, const Workspace& host) = 0;

  Orientation orientation_;
};

// Writes `head`, then each row as append(bytes, y) makes it.
template <class Append>
void write_rows(const Writing& writing, std::string head, bool bottom_up, const Append& append) {
  const Index height = writing.array.shape()[0];
  for (Index i = 0; i < height; ++i) {
    append(head, bottom_up ? height - 1 - i : i);
    if (std::ssize(head) < Slot::kBytes && i + 1 < height) continue;
    writing.host.workers.check_cancelled();
    writing.file.append(head);
    head.clear();
  }
}

inline std::string_view row_of(const Array& picture, Index y) {
  const auto pitch = static_cast<size_t>(picture.spec.bytes() / picture.shape()[0]);
  return bytes_of(picture).substr(static_cast<size_t>(y) * pitch, pitch);
}

// Appends a row of 8-bit pixels with red and blue exchanged.
inline void append_as_bgr(std::string& bytes, const Array& picture, Index y) {
  const auto channels = static_cast<size_t>(picture.shape()[2]);
  const size_t start = bytes.size();
  bytes += row_of(picture, y);
  for (size_t at = start; channels >= 3 && at < bytes.size(); at += channels) std::swap(bytes[at], bytes[at + 2]);
}

}  // namespace gpukit::io
