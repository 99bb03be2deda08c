// JPEG through libjpeg-turbo. Its error handlers throw, which unwinds through the library as a longjmp would.
#include <cstdio>  // jpeglib.h needs FILE and size_t

#include <jpeglib.h>

#include <jerror.h>

#include <array>

#include "lib/core/error.hpp"
#include "lib/io/formats.hpp"
#include "lib/io/orientation.hpp"

namespace gpukit::io {
namespace {

// `opening` starts the message, and must outlive the codec.
template <class Codec>
struct Session {
  jpeg_error_mgr errors{};
  Codec codec{};

  explicit Session(std::string& opening) {
    codec.err = jpeg_std_error(&errors);
    codec.client_data = &opening;
    errors.error_exit = [](j_common_ptr common) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      common->err->format_message(common, message.data());
      fail(ErrorKind::kFile, "{}: {}.", *static_cast<std::string*>(common->client_data), message.data());
    };
    // After most warnings the library makes up pixels, as for a truncated file. The rest leave them intact.
    errors.emit_message = [](j_common_ptr common, int level) {
      const int code = common->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL &&
          code != JWRN_ADOBE_XFORM) {
        common->err->error_exit(common);
      }
    };
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec)); }
};

class JpegSource final : public FileSource {
 public:
  explicit JpegSource(InputFile file)
      : FileSource(std::move(file)), opening_(file_.name() + " is a damaged or unsupported JPEG file") {
    Session<jpeg_decompress_struct> session(opening_);
    const jpeg_decompress_struct& header = read_header(session);
    for (jpeg_saved_marker_ptr marker = header.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (block.size() < 6 || !block.starts_with("Exif")) continue;
      orientation_ = Orientation(block.substr(6));
      break;
    }
    set_spec(orientation_.turned(picture_spec(DType::kUint8, header.image_height, header.image_width,
                                              header.num_components == 1 ? 1 : 3)),
             true);
  }

  Array load(const Workspace& host) override {
    Session<jpeg_decompress_struct> session(opening_);
    jpeg_decompress_struct& codec = read_header(session);
    const bool inks = codec.out_color_space == JCS_CMYK;
    if (!inks && codec.num_components != 1) codec.out_color_space = JCS_RGB;
    jpeg_start_decompress(&codec);
    Array stored = host.allocate(orientation_.turned(spec()));
    const Index pitch = stored.spec.bytes() / codec.output_height;
    std::vector<JSAMPLE> cmyk(inks ? size_t{4} * codec.output_width : 0);
    while (codec.output_scanline < codec.output_height) {
      host.workers.check_cancelled();
      JSAMPLE* const row = stored.data<JSAMPLE>() + codec.output_scanline * pitch;
      JSAMPROW target = inks ? cmyk.data() : row;
      jpeg_read_scanlines(&codec, &target, 1);
      // Adobe's convention, which every writer follows, stores each ink inverted.
      for (Index i = 0; inks && i < pitch; ++i)
        row[i] = static_cast<JSAMPLE>((cmyk[i / 3 * 4 + i % 3] * cmyk[i / 3 * 4 + 3] + 127) / 255);
    }
    return orientation_.upright(std::move(stored), host);
  }

 private:
  jpeg_decompress_struct& read_header(Session<jpeg_decompress_struct>& session) {
    const std::string_view bytes = file_.contents();
    jpeg_create_decompress(&session.codec);
    jpeg_mem_src(&session.codec, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&session.codec, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&session.codec, TRUE);
    return session.codec;
  }

  std::string opening_;
  Orientation orientation_;
};

// Hands the encoder's bytes to the file, a buffer at a time.
struct Destination : jpeg_destination_mgr {
  OutputFile* file;
  std::vector<JOCTET> buffer = std::vector<JOCTET>(size_t{1} << 18);

  explicit Destination(OutputFile& target) : jpeg_destination_mgr(), file(&target) {
    init_destination = [](j_compress_ptr codec) { of(codec).flush(0); };
    empty_output_buffer = [](j_compress_ptr codec) { return of(codec).flush(of(codec).buffer.size()); };
    term_destination = [](j_compress_ptr codec) {
      of(codec).flush(of(codec).buffer.size() - codec->dest->free_in_buffer);
    };
  }

  static Destination& of(j_compress_ptr codec) { return *static_cast<Destination*>(codec->dest); }

  boolean flush(size_t count) {
    file->append({reinterpret_cast<const char*>(buffer.data()), count});
    next_output_byte = buffer.data();
    free_in_buffer = buffer.size();
    return TRUE;
  }
};

}  // namespace

std::unique_ptr<Source> open_jpeg(InputFile file) { return std::make_unique<JpegSource>(std::move(file)); }

void write_jpeg(const Array& picture, int quality, OutputFile& file, Log& log) {
  const Index width = picture.shape()[1];
  const Index channels = picture.shape()[2];
  const Index colours = channels < 3 ? 1 : 3;
  if (channels > colours)
    log.note(file.name() + ": JPEG has no alpha, so the picture was laid over white. PNG keeps it.");
  std::string opening = "cannot write " + file.name();
  Destination destination(file);
  Session<jpeg_compress_struct> session(opening);
  jpeg_compress_struct& codec = session.codec;
  jpeg_create_compress(&codec);
  codec.dest = &destination;
  codec.image_height = static_cast<JDIMENSION>(picture.shape()[0]);
  codec.image_width = static_cast<JDIMENSION>(width);
  codec.input_components = static_cast<int>(colours);
  codec.in_color_space = colours == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);
  jpeg_start_compress(&codec, TRUE);
  std::vector<JSAMPLE> flattened(channels > colours ? static_cast<size_t>(width * colours) : 0);
  while (codec.next_scanline < codec.image_height) {
    const JSAMPLE* const row = picture.data<JSAMPLE>() + codec.next_scanline * width * channels;
    for (Index i = 0; i < std::ssize(flattened); ++i) {
      const JSAMPLE* const pixel = row + i / colours * channels;
      flattened[i] = static_cast<JSAMPLE>(255 - ((255 - pixel[i % colours]) * pixel[colours] + 127) / 255);
    }
    JSAMPROW source = flattened.empty() ? const_cast<JSAMPLE*>(row) : flattened.data();
    jpeg_write_scanlines(&codec, &source, 1);
  }
  jpeg_finish_compress(&codec);
}

}  // namespace gpukit::io
