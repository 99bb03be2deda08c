// Reads JPEG through libjpeg-turbo, or on a card.
#include <algorithm>
#include <utility>

#include "lib/arrays/profiles.hpp"
#include "lib/io/jpeg/own_codec.hpp"
#include "lib/io/jpeg/session.hpp"
#include "lib/io/pictures/camera.hpp"
#include "lib/io/pictures/picture_source.hpp"

namespace gpukit::io {
namespace {

// On one core. Reducing the picture spares only the last of these.
double seconds_to_decode(const jpeg_decompress_struct& header, const Spec& result) {
  constexpr double kCodedByte = 8e-9;
  constexpr double kStoredPixel = 7e-10;
  constexpr double kSample = 1e-9;
  return kCodedByte * static_cast<double>(header.src->bytes_in_buffer) +
         kStoredPixel * header.image_height * header.image_width + kSample * static_cast<double>(result.stored());
}

class JpegSource final : public PictureSource {
 public:
  JpegSource(InputFile file, const Reading& reading)
      : PictureSource(std::move(file)),
        opening_(file_.name() + " is a damaged or unsupported JPEG file"),
        bytes_(file_.contents()) {
    JpegSession<jpeg_decompress_struct> session(opening_);
    jpeg_decompress_struct& header = read_header(session);
    std::string_view exif_bytes;
    std::string_view xmp;
    for (jpeg_saved_marker_ptr marker = header.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (block.starts_with(kXmpPrefix)) xmp = block.substr(kXmpPrefix.size());
      if (block.starts_with("http://ns.adobe.com/xmp/extension")) reading.leave_out("its extended XMP data");
      if (block.starts_with("MPF")) reading.leave_out("its other pictures");
      if (block.starts_with("Exif") && exif_bytes.empty()) exif_bytes = block;
    }
    const Exif exif = exif_bytes.empty() ? Exif() : read_exif(exif_bytes);
    const bool inks = header.out_color_space == JCS_CMYK;
    if (inks) reading.leave_out("its CMYK inks");
    Spec stored = picture_spec(DType::kUint8, header.image_height, header.image_width,
                               header.num_components == 1        ? 1
                               : inks && reading.settings.stored ? 4
                                                                 : 3);
    stored.metadata.bands = std::exchange(stored.metadata.alpha, false);
    stored.metadata.camera = camera_data(exif, exif_bytes, xmp, file_, reading);
    JOCTET* profile = nullptr;
    if (unsigned size = 0; jpeg_read_icc_profile(&header, &profile, &size) != 0) {
      const std::unique_ptr<JOCTET, void (*)(void*)> owner(profile, std::free);
      stored.metadata.colours.profile.assign(reinterpret_cast<const char*>(profile), size);
    }
    if (inks) ink_profile_ = std::exchange(stored.metadata.colours.profile, "");
    if (reading.settings.stored) stored.metadata.colours.profile.clear();
    const double unit = header.density_unit == 2 ? kCentimetresAnInch : 1;
    stored.metadata.geometry.resolution =
        header.density_unit == 0 ? exif.resolution : Resolution{header.X_density * unit, header.Y_density * unit};
    // A Huffman code spends at least a bit on each block of 64 pixels.
    file_.admit(static_cast<double>(stored.bytes()),
                header.arith_code != 0 ? 0 : 1.0 * header.image_height * header.image_width / 512);
    if (reading.settings.least_scale) reduce(stored, exif.orientation, reading.settings.least_scale);
    set_picture(stored, "JPEG", exif.orientation);
    // A file may lack only its end marker. If pixels are missing too, the Huffman decoder says so when it meets that.
    if (header.arith_code == 0 && bytes_.rfind("\xff\xd9") + 1 <= bytes_.size() - header.src->bytes_in_buffer) {
      bytes_ = closed_ = std::string(bytes_) + "\xff\xd9";
      return;
    }
    if (jpeg::is_baseline(header))
      decoding_ = {.seconds = seconds_to_decode(header, spec()), .break_even = kJpegBreakEven, .shares_launches = true};
  }

  [[nodiscard]] CodecWork card_decoding() const override { return decoding_; }

  std::optional<Array> load_on_card(const Workspace& workspace) override {
    if (decoding_.seconds == 0) return std::nullopt;
    JpegSession<jpeg_decompress_struct> session(opening_);
    return jpeg::decode(bytes_, read_header(session), reduction(), orientation(), spec(), workspace);
  }

 private:
  [[nodiscard]] int reduction() const {
    return static_cast<int>(spec().metadata.origin.reduction.value_or(ReducedSize()).factor);
  }

  // libjpeg decodes at 1/2, 1/4 and 1/8 of the size in less time. Its last pixels may reach past the picture's end.
  static void reduce(Spec& stored, const Orientation& orientation,
                     const std::function<double(const Shape&)>& least_scale) {
    const Shape upright = orientation.turned(stored).shape;
    const double least = least_scale(upright);
    ReducedSize reduction{8, {upright[0], upright[1]}};
    while (reduction.factor > 1 && least * static_cast<double>(reduction.factor) > 1) reduction.factor /= 2;
    if (reduction.factor == 1) return;
    for (size_t axis = 0; axis < 2; ++axis) {
      stored.shape[axis] = divide_up(stored.shape[axis], reduction.factor);
      if (orientation.reverses(axis)) reduction.margins.at(axis) = modulo(-upright[axis], reduction.factor);
    }
    stored.metadata.origin.reduction = reduction;
  }

  void decode(Array& stored, const Workspace& host) override {
    static constexpr int kMostScans = 500;  // each goes over the whole picture; encoders make about ten
    JpegSession<jpeg_decompress_struct> session(opening_);
    jpeg_decompress_struct& codec = read_header(session);
    jpeg_progress_mgr progress{[](j_common_ptr common) {
      if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > kMostScans)
        fail(ErrorKind::kFile, "{}: it has over {} scans.", *static_cast<std::string*>(common->client_data),
             kMostScans);
    }};
    codec.progress = &progress;
    const bool inks = codec.out_color_space == JCS_CMYK;
    if (!inks && codec.num_components != 1) codec.out_color_space = JCS_RGB;
    codec.scale_num = 1;
    codec.scale_denom = static_cast<unsigned>(reduction());
    jpeg_start_decompress(&codec);
    if (!closed_.empty()) require_all_scans(codec);
    const bool mixed = inks && stored.shape()[2] == 3;
    Array cmyk = mixed ? host.allocate(picture_spec(DType::kUint8, stored.shape()[0], stored.shape()[1], 4)) : Array();
    Array& target = mixed ? cmyk : stored;
    const Index pitch = target.spec.bytes() / codec.output_height;
    while (codec.output_scanline < codec.output_height) {
      host.workers.check_cancelled();
      JSAMPROW row = target.data<JSAMPLE>() + codec.output_scanline * pitch;
      jpeg_read_scanlines(&codec, &row, 1);
      // Adobe's convention, which every writer follows, stores each ink inverted.
      for (Index i = 0; inks && i < pitch; ++i) row[i] = static_cast<JSAMPLE>(MAXJSAMPLE - row[i]);
    }
    jpeg_finish_decompress(&codec);  // only now does it see what is left over
    if (mixed) stored.buffer = cmyk_in_srgb(cmyk, ink_profile_, host).buffer;
  }

  // Of a file that was cut between two scans, each of those left is whole.
  void require_all_scans(const jpeg_decompress_struct& codec) const {
    for (int c = 0; c < codec.num_components; ++c) {
      const bool coarse = codec.progressive_mode != 0 && std::ranges::any_of(codec.coef_bits[c], std::identity());
      if (coarse || codec.comp_info[c].quant_table == nullptr) file_.reject("is a truncated JPEG file.");
    }
  }

  jpeg_decompress_struct& read_header(JpegSession<jpeg_decompress_struct>& session) {
    jpeg_create_decompress(&session.codec);
    jpeg_mem_src(&session.codec, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
    jpeg_save_markers(&session.codec, JPEG_APP0 + 1, 0xffff);
    jpeg_save_markers(&session.codec, JPEG_APP0 + 2, 0xffff);
    jpeg_read_header(&session.codec, TRUE);
    return session.codec;
  }

  std::string opening_;
  std::string_view bytes_;
  std::string closed_;  // the file with the end marker that it lacks, if it does
  std::string ink_profile_;
  CodecWork decoding_;  // none unless the file is of the kind that a card decodes
};

}  // namespace

std::unique_ptr<Source> open_jpeg(InputFile file, const Reading& reading) {
  return std::make_unique<JpegSource>(std::move(file), reading);
}

}  // namespace gpukit::io
