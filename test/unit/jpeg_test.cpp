// gpukit's own JPEG passes, run on the CPU, beside libjpeg-turbo.
#include <gtest/gtest.h>

#include <random>

#include "lib/io/jpeg/own_codec.hpp"
#include "lib/io/jpeg/session.hpp"

namespace gpukit {
namespace {

class Jpeg : public testing::Test {
 protected:
  int below(Index count) { return static_cast<int>(random_() % count); }

  // Flat patches with sharp edges, under more or less noise.
  Array picture(int most_side) {
    const Index width = 1 + below(most_side);
    const Index channels = below(4) == 0 ? 1 : 3;
    Array result = host_.allocate({DType::kUint8, {1 + below(most_side), width, channels}});
    const int noise = 1 << below(9);
    const int patch = 1 + below(40);
    for (Index i = 0; i < result.spec.stored(); ++i) {
      const Index level =
          (i / channels / width / patch * 7 + i / channels % width / patch * 3 + i % channels) * 85 % 340;
      result.data<std::uint8_t>()[i] =
          static_cast<std::uint8_t>(std::clamp<Index>(level + below(noise) - noise / 2, 0, 255));
    }
    return result;
  }

  std::string encoded(const Array& pixels, const std::function<void(jpeg_compress_struct&)>& adjust) {
    io::JpegSession<jpeg_compress_struct> session(opening_);
    jpeg_compress_struct& codec = session.codec;
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &bytes, &size);
    codec.image_height = static_cast<JDIMENSION>(pixels.shape()[0]);
    codec.image_width = static_cast<JDIMENSION>(pixels.shape()[1]);
    codec.input_components = static_cast<int>(pixels.shape()[2]);
    codec.in_color_space = codec.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, below(3) == 0 ? 100 : 1 + below(100), TRUE);
    adjust(codec);
    jpeg_start_compress(&codec, TRUE);
    while (codec.next_scanline < codec.image_height) {
      auto* row =
          const_cast<JSAMPLE*>(pixels.data<JSAMPLE>()) + codec.next_scanline * pixels.shape()[1] * pixels.shape()[2];
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
    const std::unique_ptr<unsigned char, void (*)(void*)> owner(bytes, std::free);
    return {reinterpret_cast<const char*>(bytes), size};
  }

  std::string any_file(int most_side) {
    return encoded(picture(most_side), [&](jpeg_compress_struct& codec) {
      constexpr int kFactors[][4] = {{1, 1, 1, 1}, {2, 1, 1, 1}, {2, 2, 1, 1}, {2, 2, 1, 1},
                                     {1, 2, 1, 1}, {4, 1, 1, 1}, {4, 2, 1, 1}, {2, 2, 2, 1},
                                     {2, 2, 1, 2}, {3, 1, 1, 1}, {1, 1, 2, 2}, {2, 4, 1, 1}};
      const int* const factors = kFactors[below(std::size(kFactors))];
      for (Index c = 0; c < std::min(codec.num_components, 2); ++c) {
        codec.comp_info[c].h_samp_factor = factors[2 * c];
        codec.comp_info[c].v_samp_factor = factors[2 * c + 1];
      }
      for (jpeg_component_info& own : std::span(codec.comp_info, below(4) == 0 ? codec.num_components : 0)) {
        own.ac_tbl_no = 0;
        own.dc_tbl_no = below(4) == 0 ? own.dc_tbl_no : 0;
      }
      static constexpr jpeg_scan_info kScans[] = {
          {1, {0}, 0, 63}, {2, {1, 2}, 0, 63}, {1, {0}, 0, 63}, {1, {2}, 0, 63}, {1, {1}, 0, 63}};
      if (const int kind = below(6); kind < 2 && codec.num_components == 3) {
        codec.scan_info = kScans + Index{2} * kind;
        codec.num_scans = 2 + kind;
      }
      codec.optimize_coding = below(2);
      codec.restart_interval = below(2) == 0 ? 0 : 1 + below(1 << below(8));
    });
  }

  // Returns whether gpukit's decoder took the file. If it did, libjpeg must take it too, and agree.
  bool decodes_alike(const std::string& file) {
    io::JpegSession<jpeg_decompress_struct> session(opening_);
    jpeg_decompress_struct& codec = session.codec;
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&codec, TRUE);
    const int reduction = 1 << below(4);
    codec.scale_num = 1;
    codec.scale_denom = static_cast<unsigned>(reduction);
    jpeg_calc_output_dimensions(&codec);
    Array stored = host_.allocate({DType::kUint8, {codec.output_height, codec.output_width, codec.output_components}});
    const io::Orientation orientation(1 + below(8));
    EXPECT_TRUE(jpeg::is_baseline(codec));
    const std::optional<Array> own =
        jpeg::decode(file, codec, reduction, orientation, orientation.turned(stored.spec), host_);
    if (!own) return false;

    jpeg_start_decompress(&codec);
    while (codec.output_scanline < codec.output_height) {
      JSAMPROW row = stored.data<JSAMPLE>() + codec.output_scanline * stored.shape()[1] * stored.shape()[2];
      jpeg_read_scanlines(&codec, &row, 1);
    }
    jpeg_finish_decompress(&codec);
    const Array expected = orientation.upright(std::move(stored), host_);
    EXPECT_TRUE(std::equal(own->data(), own->data() + own->spec.bytes(), expected.data()))
        << describe(expected.shape()) << " at 1/" << reduction;
    return true;
  }

  // --gtest_shuffle tries other files.
  std::mt19937 random_{GTEST_FLAG_GET(shuffle) ? std::random_device()() : 0};
  std::string opening_ = "libjpeg";
  ThreadPool threads_;
  std::atomic<bool> cancelled_ = false;
  Pool memory_{obtain_host_memory};
  Workspace host_{{threads_, 3, cancelled_}, nullptr, &memory_};
};

TEST_F(Jpeg, SoundFilesGiveTheSamePixels) {
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(decodes_alike(any_file(i % 250 == 0 ? 900 : i % 3 == 0 ? 12 : 90))) << i;
}

TEST_F(Jpeg, DamagedFilesAreLeftToLibjpegOrGiveTheSamePixels) {
  int taken = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string file = any_file(90);
    const size_t scan = file.find("\xff\xda") + 2 + static_cast<size_t>(file[file.find("\xff\xda") + 3]);
    const size_t at = scan + static_cast<size_t>(below(static_cast<Index>(file.size() - 2 - scan)));
    const size_t count = std::min<size_t>(1 << below(7), file.size() - 2 - at);
    if (i % 3 == 0) file.erase(at, count);
    if (i % 3 == 1) file.replace(at, count, count, '\0');
    if (i % 3 == 2) file[at] = static_cast<char>(file[at] ^ 1 << below(8));
    taken += decodes_alike(file) ? 1 : 0;
  }
  EXPECT_GT(taken, 100);
  EXPECT_LT(taken, 700);
}

TEST_F(Jpeg, TheEncoderGivesTheSameBytes) {
  for (int i = 0; i < 500; ++i) {
    const Array pixels = picture(i % 250 == 0 ? 900 : i % 3 == 0 ? 20 : 90);
    std::string own;
    const std::string file = encoded(pixels, [&](auto& codec) { own = jpeg::encode_scan(pixels, codec, host_); });
    const size_t scan = file.find("\xff\xda") + (pixels.shape()[2] == 1 ? 10 : 14);
    ASSERT_TRUE(own == file.substr(scan)) << describe(pixels.shape());
  }
}

}  // namespace
}  // namespace gpukit
