// One picture of a TIFF file.
#pragma once

#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/tiff/declarations.hpp"
#include "lib/io/tiff/handle.hpp"

namespace gpukit::io {

// The Software tag under which the MaxSampleValue of uint16 is white, and the alpha of uint8 is only a channel.
constexpr const char* kOwnSoftware = "gpukit";

class TiffPage {
 public:
  // Refuses a page that cannot be read. The file must outlive it.
  TiffPage(const TiffDirectories& directories, Index page, const Declarations& declared, bool as_stored);

  [[nodiscard]] const Spec& spec() const { return spec_; }

  // The rows and columns of the smallest parts that can be decoded by themselves. `part` is made of such.
  [[nodiscard]] Shape part_extents() const;
  [[nodiscard]] Array decode(Box part, const Workspace& host) const;

  // Says where the values are not the stored ones.
  void tell_of_changes(const Reading& reading) const;

  // For a stack whose further pictures lie behind the first, with no directories: whether the samples are plain enough
  // for that, whether the file has room for so many, and one of them.
  [[nodiscard]] bool is_plain() const {
    return compression_ == COMPRESSION_NONE && bits_ == 8 * size_of(stored_) && !tiled_ && !rendered_;
  }
  [[nodiscard]] bool has_followers(Index pictures) const {
    return pictures < (file_->size() - first_offset_) / stored_bytes();
  }
  [[nodiscard]] TiffPage following(Index pictures) const;

 private:
  TiffPage(const TiffHandle& tiff, const TiffDirectories& directories, Index page, const Declarations& declared,
           bool as_stored);
  void choose_types(const TiffHandle& tiff, bool as_stored);
  void read_metadata(const TiffHandle& tiff, const Declarations& declared);
  void prepare(TiffHandle& tiff) const;
  [[nodiscard]] Index stored_bytes() const { return height_ * width_ * samples_ * size_of(stored_); }
  void read_piece(const TiffHandle& tiff, Index number, Index rows, std::span<std::byte> piece) const;
  void read_pieces(const Box& part, Index begin, Index end, Array& samples, const Workspace& host) const;
  void read_bare(const Box& rows, Array& samples, const Workspace& host) const;
  void place(const std::byte* row, Index count, Index step, std::byte* target) const;
  [[nodiscard]] Array render(const Workspace& host) const;
  [[nodiscard]] Array interpret(Array samples, const Workspace& host) const;

  const InputFile* file_;
  Seekable::Patch opening_;
  Index height_;
  Index width_;
  Index bits_;
  Index samples_;  // a pixel
  int compression_;
  int photometric_;
  bool planar_;
  bool tiled_;
  Index piece_height_;  // a piece is a strip or a tile
  Index piece_width_;
  DType stored_ = DType::kUint8;
  bool rendered_ = false;  // libtiff has to convert its colours
  bool premultiplied_ = false;
  bool widens_ = true;              // samples of under 8 bits are scaled to that
  bool complex_integers_ = false;   // each sample is two of `stored_`
  bool hides_palette_ = false;      // it has one that is not applied
  int predictor_ = PREDICTOR_NONE;  // if it has to be undone here
  double empty_value_ = 0;          // of a piece that is left out
  std::string ink_profile_;
  std::vector<std::uint16_t> palette_;
  Index first_offset_ = 0;  // of its pixels
  bool big_endian_ = false;
  bool bare_ = false;  // it has no directory
  Orientation orientation_;
  Spec spec_;
};

}  // namespace gpukit::io
