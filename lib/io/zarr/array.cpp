// The chunks of a Zarr array: where they lie, and the codecs that they have been through.
#include "lib/io/zarr/array.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "lib/arrays/conversion.hpp"
#include "lib/arrays/permute.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/model/problem.hpp"

namespace gpukit::io {
namespace {

// -1 for a number that is no size, such as 2.5 or 1e49.
Index size_in(const Attributes& number) {
  const auto value = number.get<double>();
  return value == std::rint(value) && value >= 0 && value < 0x1p62 ? number.get<Index>() : -1;
}

Shape sizes_in(const Attributes& list) {
  Shape sizes;
  for (const Attributes& number : list.get_ref<const Attributes::array_t&>()) sizes.push_back(size_in(number));
  return sizes;
}

// Those of a chunk, or of a shard's index.
struct ZarrCodecs {
  std::vector<size_t> order;  // stored axis i is the array's axis order[i]
  bool big_endian = false;
  std::vector<ChunkFilter> filters;

  // Empty if the bytes are damaged.
  [[nodiscard]] std::optional<Array> decode(std::string_view stored, const Spec& spec, const Workspace& host) const {
    Array values = host.allocate(spec);
    const std::span all(values.data(), static_cast<size_t>(spec.bytes()));
    if (unfilter(filters, stored, all) != spec.bytes()) return std::nullopt;
    if (big_endian) swap_values(all, spec.dtype);
    if (std::ranges::is_sorted(order)) return values;
    std::vector<size_t> back(order.size());
    for (size_t axis = 0; axis < order.size(); ++axis) {
      values.spec.shape[axis] = spec.shape[order[axis]];
      back[order[axis]] = axis;
    }
    return permuted(values, back, host);
  }
};

// A chunk's file. One that is missing is no fault.
class ChunkFile {
 public:
  ChunkFile(const std::filesystem::path& path, const std::string& store)
      : store_(store), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat facts{};
    std::error_code ignored;
    if (!descriptor_ && errno == ENOENT && !std::filesystem::is_symlink(path, ignored)) return;
    if (!descriptor_ || fstat(descriptor_.get(), &facts) != 0 || !S_ISREG(facts.st_mode))
      fail(ErrorKind::kFile, "cannot read {}: its chunk {} is not a file that can be opened.", store,
           printable(path.native()));
    size_ = facts.st_size;
  }

  [[nodiscard]] bool exists() const { return static_cast<bool>(descriptor_); }
  [[nodiscard]] Index size() const { return size_; }

  // The buffer is of one of few sizes, so that the pool can reuse it.
  std::string_view read(Index offset, Index count, const Workspace& host) {
    bytes_ = host.allocate_bytes(static_cast<Index>(std::bit_ceil(static_cast<size_t>(count))));
    for (Index done = 0, step = 0; done < count; done += step) {
      step = pread(descriptor_.get(), bytes_.get() + done, static_cast<size_t>(count - done), offset + done);
      if (step <= 0)
        fail(ErrorKind::kFile, "cannot read {}: {}.", store_, step == 0 ? "a chunk became shorter" : system_message());
    }
    return as_text({bytes_.get(), static_cast<size_t>(count)});
  }

 private:
  const std::string& store_;
  Descriptor descriptor_;
  Index size_ = 0;
  Buffer bytes_;
};

class ZarrChunks {
 public:
  ZarrChunks(const ZarrNode& array, std::string name, const Spec& stored)
      : folder_(array.folder), name_(std::move(name)), dtype_(stored.dtype), grid_{stored.shape} {
    array.version == 3 ? read_version3(array.metadata) : read_version2(array.metadata);
    const Attributes& fill = member_of(array.metadata, "fill_value");
    const DType part = is_complex(dtype_) ? floating_type(false, is_double(dtype_)) : dtype_;
    for (size_t i = 0; i < (is_complex(dtype_) && fill.is_array() ? 2 : 1); ++i)
      read_fill(fill.is_array() ? fill.at(i) : fill, part, &fill_.at(i * size_of(part)));
  }

  [[nodiscard]] const Shape& chunk() const { return grid_.chunk; }

  [[nodiscard]] Array decode(const Shape& position, const Workspace& host) const {
    Shape file_position = position;
    for (size_t axis = 0; axis < in_shard_.size(); ++axis) file_position[axis] /= in_shard_[axis];
    const std::string key = fmt::format("{}", fmt::join(file_position, separator_));
    ChunkFile file(folder_ / (!prefixed_    ? (key.empty() ? "0" : key)
                              : key.empty() ? "c"
                                            : "c" + separator_ + key),
                   name_);
    const std::optional<std::pair<Index, Index>> place = !file.exists() ? std::nullopt
                                                         : sharded_     ? place_in_shard(file, position, host)
                                                                        : std::pair<Index, Index>(0, file.size());
    const Spec spec{dtype_, grid_.chunk};
    if (!place) {
      Array filled = host.allocate(spec);
      visit(dtype_, [&]<class T>(T) { std::fill_n(filled.data<T>(), spec.stored(), read_number<T>(fill_.data())); });
      return filled;
    }
    // No codec makes a chunk much larger.
    std::optional<Array> values = place->second > 2 * spec.bytes() + kGrain
                                      ? std::nullopt
                                      : codecs_.decode(file.read(place->first, place->second, host), spec, host);
    if (!values) reject_chunk(name_, grid_, position);
    return std::move(*values);
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const {
    fail(ErrorKind::kFile, "{} is a Zarr array that cannot be read: {}.", name_, cause);
  }

  Shape extents_in(const Attributes& list) const {
    Shape extents = sizes_in(list);
    if (extents.size() != grid_.shape.size() || std::ranges::any_of(extents, [](Index extent) { return extent < 1; }))
      reject("its chunks do not fit its shape");
    return extents;
  }

  // `name` is that of version 2, or version 3's less "numcodecs.".
  void add_filter(std::string name, const Attributes& settings, ZarrCodecs& codecs) const {
    using enum ChunkFilter::Kind;
    static const std::map<std::string, ChunkFilter::Kind> kKinds{{"zlib", kZlib},
                                                                 {"gzip", kGzip},
                                                                 {"zstd", kZstd},
                                                                 {"blosc", kBlosc},
                                                                 {"shuffle", kShuffle},
                                                                 {"crc32c", kCrc32c},
                                                                 {"fletcher32", kFletcher32},
                                                                 {"delta", kDelta}};
    if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
    const bool plain_delta = !is_floating(dtype_) && !codecs.big_endian && codecs.filters.empty() &&
                             member_of(settings, "dtype") == zarr_type_name(dtype_, 2) &&
                             member_of(settings, "astype") == member_of(settings, "dtype");
    if (!kKinds.contains(name) || (name == "delta" && !plain_delta))
      reject(fmt::format("gpukit does not know its codec '{}'", excerpt(name)));
    const Attributes& size = member_of(settings, "elementsize");
    if (!size.is_null() && size_in(size) < 0) reject("its shuffle has no usable elementsize");
    codecs.filters.push_back(
        {kKinds.at(name), name == "shuffle" ? (size.is_null() ? 4 : size_in(size)) : size_of(dtype_)});
  }

  void read_version2(const Attributes& metadata) {
    grid_.chunk = extents_in(metadata.at("chunks"));
    separator_ = member_of(metadata, "dimension_separator") == "/" ? "/" : ".";
    codecs_.big_endian = metadata.at("dtype").get<std::string>().starts_with('>');
    for (size_t axis = grid_.shape.size(); member_of(metadata, "order") == "F" && axis-- > 0;)
      codecs_.order.push_back(axis);
    for (const Attributes& filter : member_of(metadata, "filters")) add_filter(filter.at("id"), filter, codecs_);
    if (const Attributes& compressor = member_of(metadata, "compressor"); !compressor.is_null())
      add_filter(compressor.at("id"), compressor, codecs_);
  }

  void read_version3(const Attributes& metadata) {
    if (metadata.at("chunk_grid").at("name") != "regular") reject("its chunks are not all of one size");
    if (!member_of(metadata, "storage_transformers").empty()) reject("gpukit does not know its storage transformers");
    grid_.chunk = extents_in(metadata.at("chunk_grid").at("configuration").at("chunk_shape"));
    const Attributes& keys = metadata.at("chunk_key_encoding");
    const Attributes& encoding = keys.is_string() ? keys : keys.at("name");
    if (encoding != "default" && encoding != "v2") reject("gpukit does not know how it names its chunks");
    prefixed_ = encoding == "default";
    const Attributes& separator = member_of(member_of(keys, "configuration"), "separator");
    separator_ = separator == "/" || (separator.is_null() && prefixed_) ? "/" : ".";
    const Attributes& codecs = metadata.at("codecs");
    sharded_ = codecs.size() == 1 && member_of(codecs.at(0), "name") == "sharding_indexed";
    if (sharded_) return read_sharding(codecs.at(0).at("configuration"));
    codecs_ = codecs_in(codecs, grid_.shape.size());
  }

  void read_sharding(const Attributes& sharding) {
    constexpr double kMostChunks = 1 << 24;
    in_shard_ = std::exchange(grid_.chunk, extents_in(sharding.at("chunk_shape")));
    for (size_t axis = 0; axis < in_shard_.size(); ++axis) {
      if (in_shard_[axis] % grid_.chunk[axis] != 0) reject("its chunks do not divide its shards");
      in_shard_[axis] /= grid_.chunk[axis];
    }
    if (claimed_bytes({DType::kUint8, in_shard_}) > kMostChunks) reject("a shard has more than 2^24 chunks");
    codecs_ = codecs_in(sharding.at("codecs"), grid_.shape.size());
    index_codecs_ = codecs_in(sharding.at("index_codecs"), grid_.shape.size() + 1);
    if (std::ranges::count(index_codecs_.filters, ChunkFilter::Kind::kCrc32c, &ChunkFilter::kind) !=
        std::ssize(index_codecs_.filters))
      reject("the index of its shards is compressed");
    index_first_ = member_of(sharding, "index_location") == "start";
  }

  [[nodiscard]] ZarrCodecs codecs_in(const Attributes& list, size_t rank) const {
    ZarrCodecs codecs{all_axes(rank)};
    for (const Attributes& codec : list) {
      const std::string name = codec.is_string() ? codec : codec.at("name");
      const Attributes& settings = member_of(codec, "configuration");
      if (name == "bytes") {
        codecs.big_endian = member_of(settings, "endian") == "big";
      } else if (name == "transpose") {
        std::vector<size_t> order = settings.at("order");
        if (!std::ranges::is_permutation(order, codecs.order)) reject("its transposition is not one of its axes");
        for (size_t& axis : order) axis = codecs.order[axis];
        codecs.order = order;
      } else {
        add_filter(name, settings, codecs);
      }
    }
    return codecs;
  }

  // Null is 0. A float may be named, or be given by its bits.
  void read_fill(const Attributes& fill, DType dtype, std::byte* place) const {
    const std::string text = fill.is_string() ? fill.get<std::string>() : "";
    if (std::uint64_t bits = 0; text.starts_with("0x") || (fill.is_number_integer() && !is_floating(dtype))) {
      fill.is_string() ? void(std::from_chars(&text[2], &text[text.size()], bits, 16))
                       : void(bits = fill.get<std::uint64_t>());
      std::copy_n(reinterpret_cast<const std::byte*>(&bits), size_of(dtype), place);
      return;
    }
    if (fill.is_string() && !to_real(text)) reject("its fill value is not a number");
    const double value = fill.is_string()   ? to_real(text).value_or(0)
                         : fill.is_number() ? fill.get<double>()
                         : fill == true     ? 1
                                            : 0;
    visit(dtype, [&]<class T>(T) { write_number(place, convert<T>(value)); });
  }

  // The offset and the length of a chunk; empty if the shard has none for it. Indices are kept, since a shard's
  // chunks are mostly read together.
  std::optional<std::pair<Index, Index>> place_in_shard(ChunkFile& file, const Shape& position,
                                                        const Workspace& host) const {
    Shape shard = position;
    Shape within = position;
    for (size_t axis = 0; axis < shard.size(); ++axis)
      std::tie(shard[axis], within[axis]) =
          std::pair(position[axis] / in_shard_[axis], position[axis] % in_shard_[axis]);
    const std::scoped_lock lock(mutex_);
    if (!indices_.contains(shard)) {
      Spec spec{DType::kInt64, in_shard_};
      spec.shape.push_back(2);
      const Index bytes = spec.bytes() + std::ssize(index_codecs_.filters) * Index{sizeof(std::uint32_t)};
      const std::optional<Array> index =
          bytes > file.size()
              ? std::nullopt
              : index_codecs_.decode(file.read(index_first_ ? 0 : file.size() - bytes, bytes, host), spec, host);
      if (!index) reject_chunk(name_, grid_, position);
      if (std::ssize(indices_) * bytes > kMostIndexBytes) indices_.clear();
      indices_[shard].assign(index->data<Index>(), index->data<Index>() + spec.stored());
    }
    const Index* const entry = &indices_[shard][2 * ChunkGrid::flat_index(within, in_shard_)];
    if (entry[0] == -1 && entry[1] == -1) return std::nullopt;
    if (entry[0] < 0 || entry[1] < 0 || entry[1] > file.size() - entry[0]) reject_chunk(name_, grid_, position);
    return std::pair(entry[0], entry[1]);
  }

  static constexpr Index kMostIndexBytes = Index{16} << 20;

  std::filesystem::path folder_;
  std::string name_;
  DType dtype_;
  ChunkGrid grid_;
  std::string separator_;  // of the numbers in a chunk's name
  bool prefixed_ = false;  // that name starts with "c"
  ZarrCodecs codecs_;
  std::array<std::byte, sizeof(Complex<double>)> fill_{};

  bool sharded_ = false;
  Shape in_shard_;  // chunks along each axis
  ZarrCodecs index_codecs_;
  bool index_first_ = false;
  mutable std::mutex mutex_;
  mutable std::map<Shape, std::vector<Index>> indices_;  // of the shards that were read lately
};

}  // namespace

std::optional<Spec> zarr_spec(const ZarrNode& array) {
  const Attributes& type = member_of(array.metadata, array.version == 3 ? "data_type" : "dtype");
  const std::string name = type.is_string() ? type.get<std::string>() : "";
  const Shape shape = sizes_in(array.metadata.at("shape"));
  for (int number = 0; number <= static_cast<int>(DType::kComplex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    const size_t order_mark = array.version == 3 || name.empty() ? 0 : 1;
    if (zarr_type_name(dtype, array.version).substr(order_mark) == name.substr(order_mark) &&
        shape.size() <= kMostFileAxes && std::ranges::none_of(shape, [](Index extent) { return extent < 0; }))
      return Spec{dtype, shape};
  }
  return std::nullopt;
}

void read_zarr_chunks(const ZarrNode& array, const std::string& name, ChunkedLayout& layout) {
  const auto chunks = std::make_shared<ZarrChunks>(array, name, layout.stored);
  layout.chunk = chunks->chunk();
  layout.decode = [chunks](const Shape& position, const Workspace& host) { return chunks->decode(position, host); };
}

}  // namespace gpukit::io
