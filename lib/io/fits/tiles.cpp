// CFITSIO's reader is not used, since it takes one thread to a file, and a damaged file can crash it.
#include "lib/io/fits/tiles.hpp"

#include <fitsio.h>

#include <cstring>

#include "lib/arrays/conversion.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/files/child.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/fits/rice.hpp"
#include "lib/system/sonames.hpp"

// As fitsio2.h declares it. That header is not fit for C++.
extern "C" int pl_l2pi(short*, int, int*, int);

namespace gpukit::io {
namespace {

constexpr Index kLargestTile = Index{1} << 28;  // pixels; CFITSIO counts their bytes in an int

// The standard's sequence for dithering: Park and Miller's generator, rounded to single precision.
constexpr Index kDitherCount = 10000;
const std::vector<float>& dither_values() {
  static const std::vector<float> kValues = [] {
    std::vector<float> values;
    for (Index seed = 1; std::ssize(values) < kDitherCount;)
      values.push_back(static_cast<float>(static_cast<double>(seed = seed * 16807 % INT32_MAX) / INT32_MAX));
    return values;
  }();
  return kValues;
}

// The decoders of HCOMPRESS and PLIO trust their input, so they run in a child. A request is the number of pixels, and
// then the tile's bytes.
void decode_untrusted(const std::string& method, std::string_view request, const Reserve& reserve) {
  const auto count = read_number<int>(request.data());
  std::string stored(request.substr(sizeof count));
  if (method == "PLIO_1") {
    swap_bytes(std::as_writable_bytes(std::span(stored)), sizeof(short));
    const auto* const words = reinterpret_cast<const short*>(stored.data());
    const Index present = std::ssize(stored) / 2;  // the list's own length is in its third word, or the two after that
    if (present < 5 || (words[2] > 0 ? words[2] : words[4] * 32768 + words[3]) > present) return;
    GPUKIT_FUNCTION(library<kLibCfitsio>(), pl_l2pi)(
        reinterpret_cast<short*>(stored.data()), 1, reinterpret_cast<int*>(reserve(count * Index{sizeof(int)})), count);
    return;
  }
  constexpr size_t kSizesEnd = 10;  // after a mark of two bytes come the tile's two sizes
  if (stored.size() < kSizesEnd ||
      Index{read_number<int>(&stored[2], true)} * read_number<int>(&stored[6], true) != count)
    return;
  std::vector<LONGLONG> values(static_cast<size_t>(count));  // it leaves ints at their start
  std::array<int, 4> told{};
  // Later releases of CFITSIO also take the number of values.
  const auto call = [&](auto* decompress, auto... arguments) {
    if constexpr (std::is_invocable_v<decltype(decompress), decltype(arguments)..., int, int*, int*, int*, int*>) {
      decompress(arguments..., count, told.data(), &told[1], &told[2], &told[3]);
    } else {
      decompress(arguments..., told.data(), &told[1], &told[2], &told[3]);
    }
  };
  call(GPUKIT_FUNCTION(library<kLibCfitsio>(), fits_hdecompress64), reinterpret_cast<unsigned char*>(stored.data()), 0,
       values.data());
  if (told[3] == 0) std::memcpy(reserve(count * Index{sizeof(int)}), values.data(), count * sizeof(int));
}

class FitsTiles {
 public:
  FitsTiles(std::shared_ptr<const InputFile> file, const FitsUnit& unit, const Spec& stored)
      : file_(std::move(file)),
        unit_(unit),
        dtype_(stored.dtype),
        grid_{stored.shape, stored.shape},
        method_(unit.cards.text("ZCMPTYPE")),
        row_bytes_(unit.cards.whole("NAXIS1", 0)) {
    const FitsCards& cards = unit.cards;
    for (size_t axis = 0; axis < stored.rank(); ++axis) {
      Index& extent = grid_.chunk[stored.rank() - 1 - axis];
      extent = std::min(extent, cards.whole(fmt::format("ZTILE{}", axis + 1), axis == 0 ? extent : 1));
      if (extent < 1) reject("its tiles have no size");
    }
    file_->admit_parts(claimed_bytes(stored));
    if (element_count(grid_.chunk) > kLargestTile) reject("a tile has more than 2^28 pixels");
    if (cards.whole("NAXIS", 0) != 2 || cards.whole("GCOUNT", 1) != 1 ||
        element_count(grid_.counts()) != cards.whole("NAXIS2", 0))
      reject("its table does not have a row for each tile");
    find_columns();
    heap_ =
        unit.data + std::clamp<Index>(cards.whole("THEAP", row_bytes_ * cards.whole("NAXIS2", 0)), 0, file_->size());
    quantised_ = columns_.contains("ZSCALE") || (is_floating(dtype_) && cards.has("ZSCALE"));
    if (quantised_ && !is_floating(dtype_)) reject("it scales the tiles of an integer image");
    for (int i = 1; cards.has(fmt::format("ZNAME{}", i)); ++i) {
      const std::string name = cards.text(fmt::format("ZNAME{}", i));
      if (name == "BLOCKSIZE" || name == "BYTEPIX")
        (name == "BYTEPIX" ? rice_size_ : rice_block_) = cards.whole(fmt::format("ZVAL{}", i), 0);
    }
    choose_decoder();
    require_checksum();
  }

  [[nodiscard]] const Shape& tile() const { return grid_.chunk; }

  [[nodiscard]] Array decode(const Shape& position, const Workspace& host) const {
    const Shape shape = grid_.clipped_box(position).extent;
    const Index number = grid_.number_of(position);
    const std::string row = file_->text(unit_.data + number * row_bytes_, row_bytes_);
    // A tile that could not be quantised is kept as it is, in a column of its own.
    std::optional<Array> values;
    if (const std::string stored = bytes_in(row, "COMPRESSED_DATA"); !stored.empty()) {
      values = decompress(stored, shape, host);
      if (values && quantised_) return restored(cast_array(*values, DType::kInt32, host), number, row, host);
    } else if (const std::string gzipped = bytes_in(row, "GZIP_COMPRESSED_DATA"); !gzipped.empty()) {
      values = unpack(gzipped, {{ChunkFilter::Kind::kGzip}}, {dtype_, shape}, host);
    } else {
      values = unpack(bytes_in(row, "UNCOMPRESSED_DATA"), {}, {dtype_, shape}, host);
    }
    if (!values) reject_chunk(file_->name(), grid_, position);
    return values->dtype() == dtype_ ? std::move(*values) : cast_array(*values, dtype_, host);
  }

 private:
  struct Column {
    Index offset;
    std::string form;  // less its count
  };

  [[noreturn]] void reject(std::string_view cause) const {
    file_->reject(fmt::format("is a compressed FITS image that cannot be read: {}.", cause));
  }

  static Index size_of_form(char letter) {
    const size_t at = std::string_view("LBAIJEKDCPMQ").find(letter);
    return at == std::string_view::npos ? 0 : std::array{1, 1, 1, 2, 4, 4, 8, 8, 8, 8, 16, 16}.at(at);
  }

  void find_columns() {
    constexpr Index kMostColumns = 999;
    Index offset = 0;
    for (Index i = 1; i <= std::min(unit_.cards.whole("TFIELDS", 0), kMostColumns); ++i) {
      const std::string form = unit_.cards.text(fmt::format("TFORM{}", i)) + "  ";
      const size_t letter = form.find_first_not_of("0123456789");
      const Index bytes =
          std::clamp<Index>(to_index(form.substr(0, letter)).value_or(1), 0, INT32_MAX) * size_of_form(form[letter]);
      if (bytes == 0 || bytes > row_bytes_ - offset) reject("its columns do not fit its table");
      columns_[unit_.cards.text(fmt::format("TTYPE{}", i))] = {std::exchange(offset, offset + bytes),
                                                               form.substr(letter)};
    }
  }

  // DATASUM covers all tiles together, so it is checked only where reading them all takes no time.
  void require_checksum() const {
    constexpr Index kMostBytes = Index{32} << 20;
    const std::optional<Index> stated = to_index(trim(unit_.cards.text("DATASUM")));
    if (stated.value_or(0) == 0 || unit_.end - unit_.data > kMostBytes || unit_.end > file_->size()) return;
    const std::string bytes = file_->text(unit_.data, unit_.end - unit_.data);
    Index sum = 0;  // in ones' complement
    for (size_t at = 0; at < bytes.size(); at += 4) sum += read_number<std::uint32_t>(&bytes[at], true);
    if ((sum - *stated % UINT32_MAX) % UINT32_MAX != 0)
      file_->reject("is damaged: its tiles fail their checksum, DATASUM.");
  }

  void choose_decoder() {
    if (method_ == "GZIP_1" || method_ == "GZIP_2" || method_ == "NOCOMPRESS") return;
    if (method_ == "RICE_ONE") method_ = "RICE_1";
    if (method_ != "RICE_1" && method_ != "PLIO_1" && method_ != "HCOMPRESS_1")
      reject(fmt::format("gpukit does not know the compression '{}'", excerpt(method_)));
    if (is_floating(dtype_) && !quantised_) reject("it lacks the scales of its tiles");
    if (method_ == "RICE_1") {
      if ((rice_size_ != 1 && rice_size_ != 2 && rice_size_ != 4) || rice_block_ < 1 || rice_block_ > 1024)
        reject("its BYTEPIX or BLOCKSIZE is not one that Rice's code has");
      return;
    }
    library<kLibCfitsio>();
    child_ = std::make_unique<Child>(
        [method = method_](std::string_view request, const Reserve& reserve) {
          decode_untrusted(method, request, reserve);
        },
        file_->name() + " is damaged: a tile does not decode.");
  }

  // What a row's cell points to in the heap. Empty if there is no such column.
  [[nodiscard]] std::string bytes_in(const std::string& row, const std::string& name) const {
    const auto found = columns_.find(name);
    if (found == columns_.end()) return "";
    const auto& [offset, form] = found->second;
    if (form[0] != 'P' && form[0] != 'Q') reject("its tiles are not in its heap");
    const auto word = [&, start = &row[offset], wide = form[0] == 'Q'](Index i) {
      const Index value =
          wide ? read_number<Index>(start + 8 * i, true) : read_number<std::uint32_t>(start + 4 * i, true);
      if (value < 0 || value > file_->size()) file_->reject("is truncated or damaged: a tile lies outside it.");
      return value;
    };
    return word(0) == 0 ? "" : file_->text(heap_ + word(1), word(0) * size_of_form(form[1]));
  }

  // From the tile's own cell, or else from the header.
  [[nodiscard]] double setting(const std::string& row, const std::string& name, double otherwise) const {
    const auto found = columns_.find(name);
    if (found == columns_.end()) return unit_.cards.number(name, otherwise);
    const char* const cell = &row[found->second.offset];
    switch (found->second.form[0]) {
      case 'D': return read_number<double>(cell, true);
      case 'E': return read_number<float>(cell, true);
      case 'J': return read_number<std::int32_t>(cell, true);
      default: reject("a column of its table has an unknown type");
    }
  }

  // Big-endian values. Integers may be stored wider or narrower than the image's, which their number of bytes tells.
  static std::optional<Array> unpack(std::string_view stored, const std::vector<ChunkFilter>& filters, Spec spec,
                                     const Workspace& host, bool shuffled = false) {
    const Index count = spec.stored();
    Array room = host.allocate({DType::kFloat64, spec.shape});
    const Index bytes = unfilter(filters, stored, {room.data(), static_cast<size_t>(room.spec.bytes())}).value_or(0);
    const auto dtype = find_dtype(bytes == count ? 'u' : is_floating(spec.dtype) ? 'f' : 'i', bytes / count);
    if (!dtype || bytes % count != 0 || (is_floating(spec.dtype) && bytes < 4 * count)) return std::nullopt;
    spec.dtype = *dtype;
    Array values{spec, nullptr, shuffled ? host.allocate_bytes(bytes) : std::move(room.buffer)};
    const std::span all(values.data(), static_cast<size_t>(bytes));
    if (shuffled)
      unfilter(std::array{ChunkFilter{ChunkFilter::Kind::kShuffle, bytes / count}}, as_text({room.data(), all.size()}),
               all);
    swap_values(all, *dtype);
    return values;
  }

  [[nodiscard]] std::optional<Array> decompress(const std::string& stored, const Shape& shape,
                                                const Workspace& host) const {
    const Spec plain{quantised_ ? DType::kInt32 : dtype_, shape};
    if (method_ == "NOCOMPRESS") return unpack(stored, {}, plain, host);
    if (method_.starts_with("GZIP"))
      return unpack(stored, {{ChunkFilter::Kind::kGzip}}, plain, host, method_ == "GZIP_2");
    const auto count = static_cast<int>(element_count(shape));
    Array values = host.allocate({child_            ? DType::kInt32
                                  : rice_size_ == 1 ? DType::kUint8
                                                    : find_dtype('i', rice_size_).value(),
                                  shape});
    if (child_) {
      const std::string answer = child_->ask({as_text(std::as_bytes(std::span(&count, 1))), stored}, host.workers);
      if (std::ssize(answer) != values.spec.bytes()) return std::nullopt;
      answer.copy(values.data<char>(), answer.size());
      return values;
    }
    const std::span all(values.data(), static_cast<size_t>(values.spec.bytes()));
    return rice_decode(stored, rice_block_, all, rice_size_) ? std::optional(std::move(values)) : std::nullopt;
  }

  // Floats from the levels that they were quantised to.
  [[nodiscard]] Array restored(const Array& levels, Index number, const std::string& row, const Workspace& host) const {
    constexpr std::int32_t kExactZero = -2147483646;
    const double scale = setting(row, "ZSCALE", 1);
    const double zero = setting(row, "ZZERO", 0);
    const double blank = setting(row, "ZBLANK", NAN);
    const std::string dithering = unit_.cards.text("ZQUANTIZ");
    const bool dithered = dithering.starts_with("SUBTRACTIVE_DITHER");
    const bool keeps_zeros = dithering == "SUBTRACTIVE_DITHER_2";
    const std::vector<float>& noise = dither_values();
    Index seed = modulo(number + modulo(unit_.cards.whole("ZDITHER0", 1), kDitherCount) - 1, kDitherCount);
    const auto start_for = [&](Index i) { return static_cast<Index>(noise[i] * 500); };
    Index next = start_for(seed);
    Array values = host.allocate({dtype_, levels.shape()});
    visit_real(dtype_, [&]<class T>(T) {
      for (Index i = 0; i < values.spec.stored(); ++i) {
        const double level = levels.data<std::int32_t>()[i];
        const double value = (dithered ? level - noise[next] + 0.5 : level) * scale + zero;
        values.data<T>()[i] = static_cast<T>(level == blank ? NAN : keeps_zeros && level == kExactZero ? 0 : value);
        if (++next == kDitherCount) next = start_for(seed = (seed + 1) % kDitherCount);
      }
    });
    return values;
  }

  std::shared_ptr<const InputFile> file_;
  FitsUnit unit_;
  DType dtype_;
  ChunkGrid grid_;
  std::string method_;
  Index row_bytes_;
  Index heap_ = 0;
  std::map<std::string, Column> columns_;
  bool quantised_ = false;
  Index rice_size_ = 4;  // bytes a pixel
  Index rice_block_ = kRiceBlock;
  std::unique_ptr<Child> child_;
};

}  // namespace

void read_fits_tiles(const std::shared_ptr<const InputFile>& file, const FitsUnit& unit, ChunkedLayout& layout) {
  const auto tiles = std::make_shared<FitsTiles>(file, unit, layout.stored);
  layout.chunk = tiles->tile();
  layout.decode = [tiles](const Shape& position, const Workspace& host) { return tiles->decode(position, host); };
}

}  // namespace gpukit::io
