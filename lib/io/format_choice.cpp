#include "lib/io/format_choice.hpp"

#include "lib/io/files/gzip.hpp"
#include "lib/io/fits/header.hpp"
#include "lib/io/format.hpp"
#include "lib/io/radio/sigmf.hpp"
#include "lib/io/tiff/geo.hpp"
#include "lib/io/volumes/nifti.hpp"

namespace gpukit::io {
namespace {

constexpr Format picture(std::string_view title, Writer* write, Samples samples, std::string_view channels,
                         bool keeps_tags = false, Index longest_side = INT32_MAX, Index most_samples = INT64_MAX) {
  return {.title = title,
          .write = write,
          .holds = Holds::kPicture,
          .samples = samples,
          .channels = channels,
          .keeps_tags = keeps_tags,
          .longest_side = longest_side,
          .most_samples = most_samples};
}

constexpr Format tiff(std::string_view title, Writer* write, Beginner* begin) {
  return {.title = title,
          .write = write,
          .begin = begin,
          .holds = Holds::kPicture,
          .deflate = true,
          .zstd = true,
          .chunks = true,
          .keeps_spacing = true,
          .coordinates_title = kMapTitle,
          .samples = Samples::kAny,
          .keeps_tags = true};
}

constexpr Format fits(Beginner* begin) {
  return {.title = "FITS",
          .begin = begin,
          .accept = accept_fits,
          .amendable = true,
          .deflate = true,
          .chunks = true,
          .keeps_spacing = true,
          .coordinates_title = kWcsTitle};
}

constexpr Format kNpy{.title = ".npy", .write = write_npy, .begin = begin_npy, .keeps_fields = true};
constexpr Format kRaw{"raw", write_raw, begin_raw};
constexpr Format kMatrixMarket{
    .title = "Matrix Market", .write = write_matrix_market, .holds = Holds::kMatrix, .sparse = true};
constexpr Format text_table(std::string_view title, Writer* write) {
  return {.title = title, .write = write, .holds = Holds::kMatrix, .keeps_fields = true, .keeps_row_names = true};
}
constexpr Format kCsv = text_table("CSV", write_csv);
constexpr Format kTsv = text_table("TSV", write_tsv);
constexpr Format kText = text_table("text", write_text);
constexpr Format kFits = fits(begin_fits);
constexpr Format kTiledFits = fits(begin_tiled_fits);
constexpr Format kNifti{.title = "NIfTI",
                        .begin = begin_nifti,
                        .accept = accept_nifti,
                        .keeps_spacing = true,
                        .coordinates_title = kOrientationTitle};
constexpr Format kMrc{.title = "MRC", .begin = begin_mrc, .accept = accept_mrc, .keeps_spacing = true};
constexpr Format kTiff = tiff("TIFF", write_tiff, begin_tiff);
constexpr Format kOmeTiff = tiff("OME-TIFF", write_ome_tiff, begin_ome_tiff);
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
constexpr Format kWav{.title = "WAV", .begin = begin_wav, .accept = accept_wav, .holds = Holds::kRecording};
constexpr Format kFlac{.title = "FLAC", .begin = begin_flac, .accept = accept_flac, .holds = Holds::kRecording};
constexpr Format kSigmf{.title = "SigMF", .begin = begin_sigmf, .accept = accept_sigmf, .holds = Holds::kRecording};
template <DType kPart>
constexpr Format kRawRadio{.title = "raw radio samples",
                           .begin = [](const Beginning& beginning) { return begin_raw_radio(beginning, kPart); },
                           .accept = accept_raw_radio};

// Null if the name has no known extension.
const Format* format_by_extension(const std::string& path) {
  std::string name = lower_case(path.substr(0, path.find_last_not_of('/') + 1));
  if (asks_for_gzip(name)) name.resize(name.size() - 3);
  for (const auto& [extension, format] : format_choices()) {
    if (name.ends_with("." + extension)) return format;
  }
  return nullptr;
}

const Format& format_of(const std::string& word, const OutputSettings& settings) {
  if (settings.format) return **settings.format;
  if (const Format* const format = format_by_extension(split_output(word).first)) return *format;
  if (word == "-" || word.starts_with("/dev/")) return kNpy;
  refuse("the name {} does not say which format to write. End it in .{}, or use --format.", word,
         names_of(format_choices(), ", ."));
}

bool has_compression(const Format& format, Compression compression) {
  return compression == Compression::kNone || (compression == Compression::kDeflate ? format.deflate : format.zstd);
}

}  // namespace

constexpr Format kNpz{
    .title = ".npz", .write = write_npz, .sparse = true, .several = true, .deflate = true, .keeps_fields = true};
constexpr Format kMat{.title = "MATLAB", .write = write_mat, .several = true};
constexpr Format kMat73{.title = "MATLAB 7.3", .write = write_mat73, .several = true};
constexpr Format kHdf5{.title = "HDF5",
                       .begin = begin_hdf5,
                       .several = true,
                       .amendable = true,
                       .deflate = true,
                       .zstd = true,
                       .chunks = true,
                       .keeps_spacing = true};
constexpr Format kZarr{
    .title = "Zarr", .amendable = true, .deflate = true, .zstd = true, .chunks = true, .keeps_spacing = true};
constexpr Format kSvg{.title = "SVG", .holds = Holds::kPicture};
constexpr Format kPng = picture("PNG", write_png, Samples::kByteOrWord, "1234", true);
constexpr Format kJpeg = picture("JPEG", write_jpeg, Samples::kByte, "13", true, 65500);

// A longer extension stands before one that it ends in.
const Choices<const Format*>& format_choices() {
  static const Choices<const Format*> kChoices{{"npy", &kNpy},
                                               {"npz", &kNpz},
                                               {"mat", &kMat},
                                               {"mat73", &kMat73},
                                               {"raw", &kRaw},
                                               {"bin", &kRaw},
                                               {"mtx", &kMatrixMarket},
                                               {"csv", &kCsv},
                                               {"tsv", &kTsv},
                                               {"txt", &kText},
                                               {"h5", &kHdf5},
                                               {"hdf5", &kHdf5},
                                               {"zarr", &kZarr},
                                               {"fits", &kFits},
                                               {"fit", &kFits},
                                               {"fts", &kFits},
                                               {"fz", &kTiledFits},
                                               {"nii", &kNifti},
                                               {"mrc", &kMrc},
                                               {"mrcs", &kMrc},
                                               {"map", &kMrc},
                                               {"ome.tif", &kOmeTiff},
                                               {"ome.tiff", &kOmeTiff},
                                               {"png", &kPng},
                                               {"jpg", &kJpeg},
                                               {"jpeg", &kJpeg},
                                               {"tif", &kTiff},
                                               {"tiff", &kTiff},
                                               {"webp", &kWebp},
                                               {"bmp", &kBmp},
                                               {"tga", &kTga},
                                               {"hdr", &kHdr},
                                               {"pfm", &kPfm},
                                               {"pnm", &kPnm},
                                               {"pbm", &kPbm},
                                               {"pgm", &kPgm},
                                               {"ppm", &kPpm},
                                               {"pam", &kPam},
                                               {"svg", &kSvg},
                                               {"wav", &kWav},
                                               {"flac", &kFlac},
                                               {"sigmf", &kSigmf},
                                               {"sigmf-meta", &kSigmf},
                                               {"sigmf-data", &kSigmf},
                                               {"cf32", &kRawRadio<DType::kFloat32>},
                                               {"cs16", &kRawRadio<DType::kInt16>},
                                               {"cs8", &kRawRadio<DType::kInt8>},
                                               {"cu8", &kRawRadio<DType::kUint8>}};
  return kChoices;
}

std::pair<std::string, std::string> split_output(const std::string& word) {
  for (size_t colon = word.find(':'); colon != std::string::npos; colon = word.find(':', colon + 1)) {
    const Format* const format = format_by_extension(word.substr(0, colon));
    if (format != nullptr && (format->amendable || (format->several && format_by_extension(word) == nullptr)))
      return {word.substr(0, colon), word.substr(colon + 1)};
  }
  return {word, ""};
}

std::string place_of_output(const std::string& word) {
  auto [path, part] = split_output(word);
  if (format_by_extension(path) != &kZarr) return path;
  if (!part.empty()) path += "/" + part;
  return path.substr(0, path.find_last_not_of('/') + 1);
}

const Format& choose_format(const std::string& word, const OutputSettings& settings) {
  const Format& format = format_of(word, settings);
  const auto [path, part] = split_output(word);
  if (format.holds != Holds::kPicture && (settings.tone.range || settings.tone.colormap))
    refuse("--range and --colormap apply to pictures, but {} is not one.", path);
  if (format.holds != Holds::kRecording && settings.sound_bits)
    refuse("--bits applies to WAV, FLAC and SigMF files, but {} is none of those.", path);
  if (&format == &kSigmf && asks_for_gzip(path) && !sigmf_partner(path.substr(0, path.size() - 3)).empty())
    refuse("the two files of a SigMF recording cannot be compressed. Write one archive: NAME.sigmf.gz");
  if (!format.several && !settings.name.empty())
    refuse("--name applies to .npz, .mat and .h5 files, but {} is none of those.", path);
  if (!part.empty() && (!format.amendable || asks_for_gzip(path)))
    refuse("an array can be added to a .h5, .zarr or .fits file, but not to {}. --name names the arrays of a new file.",
           path);
  if (settings.compression && !has_compression(format, *settings.compression))
    refuse("{} has no such compression. {}", format.title,
           format.deflate ? "Use --compress deflate." : "End the name in .gz to compress the whole file.");
  if (!settings.chunks.empty() && !format.chunks)
    refuse("--chunks applies to HDF5, Zarr, FITS and TIFF, but {} is none of those.", path);
  return format;
}

bool holds_several(const std::string& word, const OutputSettings& settings) {
  return format_of(word, settings).several;
}

OutputSettings settings_that_apply(const std::string& word, OutputSettings settings) {
  const Format& format = format_of(word, settings);
  if (format.holds != Holds::kPicture) settings.tone = {};
  if (format.holds != Holds::kRecording) {
    settings.sound_bits.reset();
    settings.sample_rate.reset();
  }
  if (!format.several) settings.name.clear();
  if (settings.compression && !has_compression(format, *settings.compression)) settings.compression.reset();
  if (!format.chunks) settings.chunks.clear();
  return settings;
}

}  // namespace gpukit::io
