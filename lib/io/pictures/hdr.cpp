// Radiance HDR: three 8-bit mantissas that share an exponent. A value is mantissa * 2^(exponent - 136).
// stb_image decodes each row by itself, since it would hang on a row that is cut short and misreads a mix of both
// kinds.
#include <algorithm>

#include "lib/io/files/scanner.hpp"
#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/pictures/stb_decoder.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr int kBias = 136;
constexpr Index kRun = 128;

// Rows of these widths are stored a component at a time, in run lengths.
bool is_planar_width(Index width) { return width >= 8 && width < 0x8000; }

class HdrSource final : public PictureSource {
 public:
  explicit HdrSource(InputFile file) : PictureSource(std::move(file)) {
    Scanner header(file_.contents(), file_);
    const auto next_line = [&] { return trim(header.take(static_cast<Index>(header.rest().find('\n') + 1))); };
    for (std::string_view line = next_line(); !line.empty(); line = next_line()) {
      if (line.starts_with("FORMAT=") && trim(line.substr(7)) != "32-bit_rle_rgbe")
        file_.reject(fmt::format("is an HDR file of {}, but only RGBE is read.", excerpt(line)));
    }
    // "-Y 480 +X 640" is rows from the top, each from the left. The eight forms are the eight orientations.
    std::string_view line = next_line();
    std::string order(take_word(line));
    const Index rows = to_index(take_word(line)).value_or(0);
    order += take_word(line);
    const Index columns = to_index(take_word(line)).value_or(0);
    constexpr std::array<std::string_view, 8> kOrders{"-Y+X", "-Y-X", "+Y-X", "+Y+X", "+X-Y", "-X-Y", "-X+Y", "+X+Y"};
    const auto* const found = std::ranges::find(kOrders, order);
    if (found == kOrders.end()) file_.reject("is a truncated or damaged HDR file: it gives no size.");
    pixels_ = header.rest();
    constexpr double kBestRatio = 1000;  // planar runs reach 191; the old ones, which nothing writes now, could do more
    set_picture(picture_spec(DType::kFloat32, rows, columns, 3), "HDR",
                Orientation(static_cast<int>(found - kOrders.begin()) + 1), kBestRatio);
  }

 private:
  [[noreturn]] void reject() const { file_.reject("is a damaged HDR file: a run does not fit its row."); }

  // Goes past a row in run lengths.
  void skip_planar(Scanner& bytes, Index width) const {
    if (read_number<std::uint16_t>(bytes.take(4).data() + 2, true) != width) reject();
    for (Index done = 0; done < 4 * width;) {
      const Index code = bytes.number();
      const Index count = code > kRun ? code - kRun : code;
      if (count == 0 || done % width + count > width) reject();
      bytes.take(code > kRun ? 1 : count);
      done += count;
    }
  }

  // A row of whole pixels, without the old kind of runs that stb lacks. There, mantissas of 1, 1, 1 repeat the last
  // pixel, and each such code in a row counts 256 times as much as the one before.
  [[nodiscard]] std::string read_flat(Scanner& bytes, Index width) const {
    std::string row(static_cast<size_t>(4 * width), '\0');
    for (Index at = 0, unit = 4; at < std::ssize(row);) {
      const std::string_view pixel = bytes.take(4);
      if (!pixel.starts_with("\1\1\1")) {
        at += static_cast<Index>(pixel.copy(&row[at], 4));
        unit = 4;
        continue;
      }
      const Index end = at + unit * static_cast<std::uint8_t>(pixel[3]);
      if (at == 0 || end > std::ssize(row) || unit > INT32_MAX) reject();
      for (; at < end; ++at) row[at] = row[at - 4];
      unit *= 256;
    }
    return row;
  }

  void decode(Array& stored, const Workspace& host) override {
    Scanner bytes(pixels_, file_);
    const Index width = stored.shape()[1];
    const std::string header = fmt::format("#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X {}\n", width);
    for (Index y = 0; y < stored.shape()[0]; ++y) {
      host.workers.check_cancelled();
      const std::string_view next = bytes.rest();
      const bool planar =
          is_planar_width(width) && next.size() > 2 && next.starts_with("\2\2") && (next[2] & 0x80) == 0;
      if (planar) skip_planar(bytes, width);
      const std::string flat = planar ? "" : read_flat(bytes, width);
      decode_with_stb(header, planar ? next : flat, 3,
                      {stored.data<float>() + 3 * y * width, static_cast<size_t>(3 * width)}, file_);
    }
  }

  std::string_view pixels_;
};

std::array<std::uint8_t, 4> encode(const float* pixel, bool& clipped) {
  constexpr float kLargest = 0x1.fep126F;
  std::array<float, 3> colour{};
  for (size_t c = 0; c < 3; ++c) {
    colour.at(c) = pixel[c] > 0 ? std::min(pixel[c], kLargest) : 0;
    clipped |= colour.at(c) != pixel[c];
  }
  int exponent = 0;
  const float mantissa = std::frexp(std::ranges::max(colour), &exponent);
  if (mantissa * 256 >= 255.5F) ++exponent;  // it rounds up to the next power of two
  if (mantissa == 0 || exponent < -127) return {};
  const auto level = [&](size_t c) { return convert<std::uint8_t>(std::ldexp(colour.at(c), 8 - exponent)); };
  return {level(0), level(1), level(2), static_cast<std::uint8_t>(exponent - 8 + kBias)};
}

void append_runs(std::string& bytes, std::string_view values) {
  constexpr size_t kShortestRun = 4;
  const auto run_at = [&](size_t at) {
    const std::string_view ahead = values.substr(at, kRun - 1);
    return std::min(ahead.find_first_not_of(ahead[0]), ahead.size());
  };
  for (size_t count = 0; !values.empty(); values.remove_prefix(count)) {
    if (count = run_at(0); count >= kShortestRun) {
      bytes.append({static_cast<char>(kRun + count), values[0]});
      continue;
    }
    while (count < std::min<size_t>(values.size(), kRun) && run_at(count) < kShortestRun) ++count;
    bytes.append(1, static_cast<char>(count)).append(values.substr(0, count));
  }
}

}  // namespace

std::unique_ptr<Source> open_hdr(InputFile file, const Reading& /*reading*/) {
  return std::make_unique<HdrSource>(std::move(file));
}

void write_hdr(const Writing& writing) {
  const Index width = writing.array.shape()[1];
  const bool planar = is_planar_width(width);
  bool clipped = false;
  std::string row(static_cast<size_t>(4 * width), '\0');
  const std::string head =
      fmt::format("#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {} +X {}\n", writing.array.shape()[0], width);
  write_rows(writing, head, false, [&](std::string& bytes, Index y) {
    for (Index x = 0; x < width; ++x) {
      const auto pixel = encode(writing.array.data<float>() + 3 * (y * width + x), clipped);
      for (Index c = 0; c < 4; ++c) row[planar ? c * width + x : 4 * x + c] = static_cast<char>(pixel.at(c));
    }
    bytes += planar ? std::string{2, 2, static_cast<char>(width >> 8), static_cast<char>(width)} : row;
    for (Index c = 0; planar && c < 4; ++c) append_runs(bytes, std::string_view(row).substr(c * width, width));
  });
  if (clipped)
    writing.host.log->note(
        writing.file.name() +
        ": HDR holds no negative, infinite or missing values, so they were clipped. TIFF and PFM keep them.");
}

}  // namespace gpukit::io
