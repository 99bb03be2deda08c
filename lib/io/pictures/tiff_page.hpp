// One picture of a TIFF file.
#pragma once

#include "lib/io/pictures/picture_source.hpp"
#include "lib/io/pictures/tiff_handle.hpp"

namespace gpukit::io {

class TiffPage {
 public:
  // The handle's current page. Refuses one that cannot be read.
  TiffPage(const TiffHandle& tiff, const InputFile& file);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] bool is_lab() const { return photometric_ >= PHOTOMETRIC_CIELAB && photometric_ <= PHOTOMETRIC_ITULAB; }
  [[nodiscard]] Array decode(const InputFile& file, const Workspace& host) const;

  // ImageJ stores a large stack's further pictures behind the first, with no directories. This gives one of those.
  [[nodiscard]] TiffPage following(Index pictures) const;

 private:
  void choose_types(const TiffHandle& tiff, const InputFile& file);
  void read_metadata(const TiffHandle& tiff);
  void open(TiffHandle& tiff) const;
  void read_pieces(Index begin, Index end, const InputFile& file, Array& samples, const Workspace& host) const;
  void place(const std::byte* row, Index count, Index step, std::byte* target) const;
  [[nodiscard]] Array render(const InputFile& file, const Workspace& host) const;
  [[nodiscard]] Array interpret(Array samples, const Workspace& host) const;

  toff_t directory_;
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
  std::vector<std::uint16_t> palette_;
  Index first_offset_ = 0;  // of its pixels
  bool big_endian_ = false;
  bool bare_ = false;  // it has no directory
  Orientation orientation_;
  Spec spec_;
};

}  // namespace gpukit::io
