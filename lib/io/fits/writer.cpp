// Writes a FITS image: plain, or in tiles that lose nothing.
#include <algorithm>

#include "lib/core/text.hpp"
#include "lib/io/chunks/chunk_writer.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/fits/rice.hpp"
#include "lib/io/fits/wcs.hpp"
#include "lib/io/headers.hpp"

namespace gpukit::io {
namespace {

// FITS has unsigned bytes and wider signed integers. The others are stored as those, with an offset.
Packing fits_packing(const Spec& spec) {
  Packing packing = Packing::with_gaps_restored(spec);
  if (packing.to == DType::kBool) packing.to = DType::kUint8;
  if (packing.to == DType::kFloat16) packing.to = DType::kFloat32;
  packing.flips_signs = !is_floating(packing.to) && (kind_of(packing.to) == 'u') == (size_of(packing.to) > 1);
  packing.big_endian = true;
  return packing;
}

void describe_storage(const Packing& packing, FitsCards& cards) {
  const int bits = static_cast<int>(8 * size_of(packing.to));
  const double offset = packing.flips_signs ? std::ldexp(bits == 8 ? -1 : 1, bits - 1) : 0;
  if (packing.flips_signs) {
    cards.set("BSCALE", Index{1});
    cards.list.push_back({"BZERO", offset, fmt::format("BZERO   = {:>20.0f}{:50}", offset, "")});  // 2^63 is no Index
  }
  if (packing.gap) cards.set("BLANK", convert<Index>(*packing.gap - offset));
}

// A mosaic of colours starts as before if the result is a crop by even numbers.
bool keeps_mosaic(const Placement& placement) {
  Placement moved_back = placement;
  for (double& index : moved_back.first) index = std::fmod(index, 2);
  return moved_back.is_unmoved();
}

// The input's cards, less those that the work has made untrue.
FitsCards describing_cards(const Beginning& beginning) {
  const Spec& spec = beginning.spec;
  const Placement& placement = spec.metadata.geometry.placement;
  const auto* const header = header_of<FitsHeader>(spec);
  FitsCards cards = header != nullptr ? header->cards : FitsCards();
  if (spec.metadata.origin.format.empty()) cards.remove("DATAMIN DATAMAX");
  if (spec.metadata.aligned) cards.remove("BAYERPAT XBAYROFF YBAYROFF");
  if (spec.metadata.computed) cards.remove("BUNIT");
  if (cards.has("CPDIS1") || cards.has("CPDIS2") || cards.has("D2IMDIS1") || cards.has("D2IMDIS2"))
    beginning.note("the WCS is written without its tables of distortion, which lie in other extensions.");
  cards.remove("CPDIS#@ CPERR#@ DP#* D2IM*");
  if (header != nullptr && !placement.is_unmoved()) {
    cards.remove("DATASEC BIASSEC TRIMSEC CCDSEC DETSEC AMPSEC LTV# LTM#_#");
    if (!keeps_mosaic(placement)) cards.remove("BAYERPAT XBAYROFF YBAYROFF");
    if (!move_wcs(cards, placement) && !header->coordinates_title.empty()) note_lost_coordinates(beginning);
  }
  if (wcs_text(cards).empty()) write_linear_wcs(spec, cards);
  return cards;
}

void set_extents(FitsCards& cards, const std::string& prefix, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    cards.set(fmt::format("{}{}", prefix, axis + 1), shape[shape.size() - 1 - axis]);
}

// The cards that have to open a header. An empty `extension` makes it the primary one.
FitsCards opening_cards(const std::string& extension, Index bitpix, const Shape& shape, Index heap = 0) {
  FitsCards cards;
  extension.empty() ? cards.set("SIMPLE", true) : cards.set("XTENSION", extension);
  cards.set("BITPIX", bitpix);
  cards.set("NAXIS", Index{std::ssize(shape)});
  set_extents(cards, "NAXIS", shape);
  if (extension.empty()) {
    cards.set("EXTEND", true);
  } else {
    cards.set("PCOUNT", heap);
    cards.set("GCOUNT", Index{1});
  }
  return cards;
}

// The file round the unit that is written. FILE:PART replaces that unit of the old file or follows its last one, and
// the others are copied.
class FitsFile {
 public:
  FitsFile(const Beginning& beginning, const Packing& packing, bool needs_extension)
      : spool(beginning.file, beginning.settings.scratch_folder),
        file_(beginning.file),
        workers_(beginning.host.workers) {
    const std::string& part = beginning.name;
    describe_storage(packing, cards_);
    FitsCards described = describing_cards(beginning);
    if (!part.empty() && !to_index(part)) {
      described.remove("EXTVER");
      described.set("EXTNAME", part);
    }
    cards_.list.insert(cards_.list.end(), described.list.begin(), described.list.end());
    if (const Index size = beginning.settings.amends ? file_.amend() : 0; size > 0) {
      keep_others(part, size, needs_extension);
    } else if (needs_extension || (!part.empty() && part != "0")) {
      if (to_index(part).value_or(1) != 1) refuse("{} is new, so its first extension is number 1.", file_.name());
      const std::string primary = opening_cards("", 8, {}).bytes();
      spool.write_at(0, primary);
      begin = std::ssize(primary);
    }
  }

  [[nodiscard]] std::string header(FitsCards opening) const {
    opening.list.insert(opening.list.end(), cards_.list.begin(), cards_.list.end());
    return opening.bytes();
  }

  // `end` is that of the unit's data.
  void finish(Index end) {
    const Index padded = divide_up(end, kFitsBlock) * kFitsBlock;
    spool.write_at(end, std::string(static_cast<size_t>(padded - end), '\0'));
    file_.copy_amended(later_.first, later_.second, padded);
    spool.finish(padded + later_.second, workers_);
  }

  Spool spool;
  Index begin = 0;  // of the unit

 private:
  void keep_others(const std::string& part, Index size, bool needs_extension) {
    const InputFile old(file_.name(), file_.job(), std::nullopt, {});
    if (!old.head(InputFile::kHead).starts_with("SIMPLE  ="))
      old.reject("is not a FITS file, so nothing can be added to it.");
    const std::vector<FitsUnit> units = read_fits_units(old);
    const std::optional<size_t> replaced = FitsUnit::pick(units, part);
    if (!replaced && to_index(part).value_or(std::ssize(units)) != std::ssize(units))
      refuse("{} has {}, so a new one is number {}.", file_.name(), counted(units.size(), "unit"), units.size());
    if (replaced && !units[*replaced].image() && units[*replaced].end > units[*replaced].data)
      refuse("{}:{} is a table. Give the image another name.", file_.name(), part);
    if (replaced == 0U && needs_extension) refuse("a compressed image cannot be the primary one of {}.", file_.name());
    begin = replaced ? units[*replaced].begin : units.back().end;
    file_.copy_amended(0, std::min(begin, size), 0);
    if (replaced && units[*replaced].end < size) later_ = {units[*replaced].end, size - units[*replaced].end};
    if (const std::string name = replaced ? units[*replaced].cards.text("EXTNAME") : ""; !name.empty()) {
      cards_.set("EXTNAME", name);
      cards_.set("EXTVER", units[*replaced].cards.whole("EXTVER", 1));
    }
  }

  OutputFile& file_;
  Workers workers_;
  FitsCards cards_;                  // those after the opening ones
  std::pair<Index, Index> later_{};  // the place and length, in the old file, of the units that follow
};

class FitsImageWriter final : public ArrayWriter {
 public:
  explicit FitsImageWriter(const Beginning& beginning)
      : packing_(fits_packing(beginning.spec)), file_(beginning, packing_, false), workers_(beginning.host.workers) {
    const Spec stored = beginning.spec.with(packing_.to);
    const std::string header =
        file_.header(opening_cards(file_.begin > 0 ? "IMAGE" : "", bitpix_of(stored.dtype), stored.shape));
    start_ = file_.begin + std::ssize(header);
    end_ = start_ + stored.bytes();
    file_.spool.reserve(end_);
    file_.spool.write_at(file_.begin, header);
  }

  Sink::Opened open() override { return {packing_writer(file_.spool, start_, packing_, workers_)}; }
  void finish() override { file_.finish(end_); }

 private:
  Packing packing_;
  FitsFile file_;
  Workers workers_;
  Index start_;
  Index end_;
};

// Integers of up to 32 bits take Rice's code. The rest are shuffled and deflated, and never quantised.
class FitsTileWriter final : public ChunkWriter {
 public:
  FitsTileWriter(const Beginning& beginning, const Shape& tile)
      : ChunkWriter({beginning.spec.shape, tile}, fits_packing(beginning.spec), Edges::kClipped),
        file_(beginning, packing_, true),
        rice_(!is_floating(packing_.to) && size_of(packing_.to) <= 4 && !beginning.settings.compression),
        word_(beginning.spec.bytes() < Index{1} << 30 ? 4 : 8),
        table_(static_cast<size_t>(element_count(grid_.counts()) * 2 * word_), '\0') {
    packing_.big_endian = !rice_;
    heap_ = file_.begin + std::ssize(header()) + std::ssize(table_);
  }

  void finish() override {
    file_.spool.write_at(file_.begin, header() + table_);
    file_.finish(heap_ + heap_bytes_);
  }

 private:
  std::string encode(const Shape& /*position*/, std::span<std::byte> values) override {
    const Index size = size_of(packing_.to);
    if (rice_) return rice_encode(values, size);
    return filtered({ChunkFilter::Kind::kGzip}, filtered({ChunkFilter::Kind::kShuffle, size}, as_text(values)));
  }

  void store(const Shape& position, std::string_view encoded) override {
    char* cell = &table_[grid_.number_of(position) * 2 * word_];
    for (const Index value : {std::ssize(encoded), heap_bytes_}) {
      word_ == 4 ? write_number(cell, static_cast<std::int32_t>(value), true) : write_number(cell, value, true);
      cell += word_;
    }
    file_.spool.write_at(heap_ + heap_bytes_, encoded);
    heap_bytes_ += std::ssize(encoded);
    longest_ = std::max(longest_, std::ssize(encoded));
  }

  void restart() override { heap_bytes_ = longest_ = 0; }

  [[nodiscard]] std::string header() const {
    FitsCards cards = opening_cards("BINTABLE", 8, {element_count(grid_.counts()), 2 * word_}, heap_bytes_);
    const auto set_text = [&](const std::string& key, const std::string& text) { cards.set(key, text); };
    cards.set("TFIELDS", Index{1});
    set_text("TTYPE1", "COMPRESSED_DATA");
    set_text("TFORM1", fmt::format("1{}B({})", word_ == 4 ? 'P' : 'Q', longest_));
    cards.set("ZIMAGE", true);
    set_text("ZTENSION", "IMAGE");
    cards.set("ZBITPIX", bitpix_of(packing_.to));
    cards.set("ZNAXIS", Index{std::ssize(grid_.shape)});
    set_extents(cards, "ZNAXIS", grid_.shape);
    cards.set("ZPCOUNT", Index{0});
    cards.set("ZGCOUNT", Index{1});
    set_extents(cards, "ZTILE", grid_.chunk);
    set_text("ZCMPTYPE", rice_ ? "RICE_1" : "GZIP_2");
    if (is_floating(packing_.to)) set_text("ZQUANTIZ", "NONE");
    if (rice_) {
      set_text("ZNAME1", "BLOCKSIZE");
      cards.set("ZVAL1", Index{kRiceBlock});
      set_text("ZNAME2", "BYTEPIX");
      cards.set("ZVAL2", size_of(packing_.to));
    }
    return file_.header(cards);
  }

  FitsFile file_;
  bool rice_;
  Index word_;  // the size of a length or an offset in the table
  std::string table_;
  Index heap_ = 0;
  Index heap_bytes_ = 0;
  Index longest_ = 0;  // of the tiles
};

}  // namespace

void accept_fits(const Spec& spec, const OutputSettings& /*settings*/, const std::string& name) {
  if (is_complex(spec.dtype)) refuse("the result is complex, which {} cannot hold. Write a .h5 or .npy file.", name);
  if (spec.rank() == 0 || element_count(spec.shape) == 0)
    refuse("{} needs an array with axes and elements. Write a .h5 or .npy file.", name);
}

std::unique_ptr<ArrayWriter> begin_fits(const Beginning& beginning) {
  const OutputSettings& settings = beginning.settings;
  if (settings.compression == Compression::kDeflate || !settings.chunks.empty()) return begin_tiled_fits(beginning);
  return std::make_unique<FitsImageWriter>(beginning);
}

// A tile is a row, as in fpack, unless rows are very long.
std::unique_ptr<ArrayWriter> begin_tiled_fits(const Beginning& beginning) {
  constexpr Index kLongestRow = Index{1} << 20;
  if (beginning.settings.compression == Compression::kNone) return std::make_unique<FitsImageWriter>(beginning);
  OutputSettings rows = beginning.settings;
  if (rows.chunks.empty()) rows.chunks = {kLongestRow};
  return std::make_unique<FitsTileWriter>(beginning, choose_chunk(beginning.spec, rows));
}

}  // namespace gpukit::io
