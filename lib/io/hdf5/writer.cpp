// Writes a dataset of an HDF5 file, as h5py would. A child process lays it out, and gpukit's threads supply the bytes.
#include <algorithm>

#include "lib/io/chunks/chunk_writer.hpp"
#include "lib/io/chunks/filters.hpp"
#include "lib/io/containers/attributes.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/hdf5/api.hpp"
#include "lib/io/hdf5/object.hpp"

namespace gpukit::io {
namespace {

// A dataset that is being made. The constructor runs in the parent, and the rest in the child.
class NewDataset {
 public:
  NewDataset(const Beginning& beginning, const Packing& packing)
      : stored_(beginning.spec.with(packing.to)),
        name_(beginning.name),
        file_name_(beginning.file.name()),
        attributes_(attributes_for(beginning.spec, packing, true)),
        require_{fmt::format("cannot write {}: HDF5 failed. Is the disk full, or the old file damaged?", file_name_)} {
    OutputFile& file = beginning.file;
    if (!file.seekable()) refuse("HDF5 is written to a plain file, which {} is not.", file.name());
    load_hdf5();
    path_ = file.temporary_path();
    if (beginning.settings.amends && file.size() == 0) file.copy_amended(0, file.amend(), 0);
    exists_ = file.size() > 0;
    if (stored_.metadata.no_data && is_floating(stored_.dtype) && !is_complex(stored_.dtype))
      attributes_["_FillValue"] = NAN;
    const std::string letters = letters_of(stored_);
    for (size_t axis = 0; axis < letters.size() && letters.find_first_not_of(kUnnamedAxis) != std::string::npos; ++axis)
      attributes_["DIMENSION_LABELS"].push_back(letters[axis] == kUnnamedAxis ? ""
                                                                              : lower_case(letters.substr(axis, 1)));
  }

  [[nodiscard]] const std::string& failure() const { return require_.failure; }

  // With no chunk, the values lie in one run, and the place of that is returned.
  Index create(const Shape& chunk, std::span<const ChunkFilter> filters) {
    const hid_t access = hdf5_file_access(false);
    file_ = exists_ ? HDF5(H5Fopen)(path_.c_str(), kHdf5ReadWrite, access)
                    : HDF5(H5Fcreate)(path_.c_str(), kHdf5Truncate, H5P_DEFAULT, access);
    // Opening for writing marks the file, so it fails on a full disk too.
    if (file_ < 0 && exists_ && HDF5(H5Fopen)(path_.c_str(), kHdf5ReadOnly, access) < 0)
      fail(ErrorKind::kFile, "{} is not an HDF5 file that can be added to.", file_name_);
    // A link to another file would have that one changed in place.
    const hid_t links = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_DATASET_ACCESS_ID"));
    HDF5(H5Pset_elink_cb)(
        links, [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void*) { return -1; }, nullptr);
    if (const hid_t old = HDF5(H5Oopen)(require_(file_), name_.c_str(), links); old >= 0) {
      if (HDF5(H5Iget_type)(old) != H5I_DATASET)
        refuse("{}:{} is a group, and an array would replace all that it holds. Name a dataset in it.", file_name_,
               name_);
      HDF5(H5Oclose)(old);
      require_(HDF5(H5Ldelete)(file_, name_.c_str(), links));
    }
    const hid_t naming = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_LINK_CREATE_ID"));
    HDF5(H5Pset_create_intermediate_group)(naming, 1);
    HDF5(H5Pset_char_encoding)(naming, H5T_CSET_UTF8);
    dataset_ = HDF5(H5Dcreate2)(file_, name_.c_str(), value_type(), space_of(stored_.shape), naming,
                                storage(chunk, filters), links);
    if (dataset_ < 0)
      refuse("{} can have no dataset called {}: a part of that path is not a group of this file.", file_name_, name_);
    for (const auto& [name, value] : attributes_.items()) add_attribute(name, value);
    return static_cast<Index>(HDF5(H5Dget_offset)(dataset_));
  }

  // Its corner, and then its bytes.
  void add_chunk(std::string_view request) const {
    std::vector<hsize_t> corner(stored_.rank());
    request.remove_prefix(request.copy(reinterpret_cast<char*>(corner.data()), corner.size() * sizeof(hsize_t)));
    require_(HDF5(H5Dwrite_chunk)(dataset_, H5P_DEFAULT, 0, corner.data(), request.size(), request.data()));
  }

  void close() const {
    require_(HDF5(H5Dclose)(dataset_));
    require_(HDF5(H5Fflush)(file_, H5F_SCOPE_GLOBAL));
    require_(HDF5(H5Fclose)(file_));
  }

 private:
  [[nodiscard]] hid_t space_of(const Shape& shape) const {
    const std::vector<hsize_t> extents(shape.begin(), shape.end());
    return require_(HDF5(H5Screate_simple)(static_cast<int>(extents.size()), extents.data(), nullptr));
  }

  [[nodiscard]] hid_t value_type() const {
    if (stored_.dtype != DType::kBool) return hdf5_type(stored_.dtype);
    const hid_t truth = HDF5(H5Tenum_create)(hdf5_type(DType::kInt8));
    for (const std::int8_t value : {std::int8_t{0}, std::int8_t{1}})
      HDF5(H5Tenum_insert)(truth, value == 0 ? "FALSE" : "TRUE", &value);
    return truth;
  }

  [[nodiscard]] hid_t storage(const Shape& chunk, std::span<const ChunkFilter> filters) const {
    const hid_t options = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_DATASET_CREATE_ID"));
    require_(HDF5(H5Pset_obj_track_times)(options, false));  // so that the same array gives the same bytes
    if (chunk.empty()) {
      require_(HDF5(H5Pset_alloc_time)(options, H5D_ALLOC_TIME_EARLY));
      require_(HDF5(H5Pset_fill_time)(options, H5D_FILL_TIME_NEVER));
      return options;
    }
    const std::vector<hsize_t> extents(chunk.begin(), chunk.end());
    require_(HDF5(H5Pset_chunk)(options, static_cast<int>(extents.size()), extents.data()));
    constexpr unsigned kLevel = 1;
    for (const ChunkFilter& filter : filters) {
      require_(filter.kind == ChunkFilter::Kind::kShuffle ? HDF5(H5Pset_shuffle)(options)
               : filter.kind == ChunkFilter::Kind::kZlib
                   ? HDF5(H5Pset_deflate)(options, kLevel)
                   : HDF5(H5Pset_filter)(options, kHdf5Zstd, H5Z_FLAG_OPTIONAL, 1, &kLevel));
    }
    return options;
  }

  // One number or text, or a list of either. Anything else, as Zarr may have it, becomes JSON.
  void add_attribute(const std::string& name, const Attributes& value) const {
    const auto all = [&](auto test) {
      return !value.is_object() && !value.empty() && std::all_of(value.begin(), value.end(), std::mem_fn(test));
    };
    const auto write = [&](hid_t stored_type, hid_t type, const void* values, bool list) {
      const hid_t space = space_of(list ? Shape{static_cast<Index>(value.size())} : Shape());
      const hid_t attribute =
          require_(HDF5(H5Acreate2)(dataset_, name.c_str(), stored_type, space, H5P_DEFAULT, H5P_DEFAULT));
      require_(HDF5(H5Awrite)(attribute, type, values));
      require_(HDF5(H5Aclose)(attribute));
    };
    const auto write_numbers = [&]<class T>(T, DType dtype) {
      const std::vector<T> numbers(value.begin(), value.end());
      write(hdf5_type(name == "_FillValue" ? stored_.dtype : dtype), hdf5_type(dtype), numbers.data(),
            value.is_array());
    };
    if (name.empty()) return;
    if (all(&Attributes::is_number_integer)) return write_numbers(Index{}, DType::kInt64);
    if (all(&Attributes::is_number)) return write_numbers(double{}, DType::kFloat64);
    const bool texts = all(&Attributes::is_string);
    const std::string json = texts ? "" : value.dump(-1, ' ', false, Attributes::error_handler_t::replace);
    std::vector<const char*> pointers(texts ? 0 : 1, json.c_str());
    for (auto item = value.begin(); texts && item != value.end(); ++item)
      pointers.push_back(item->get_ref<const std::string&>().c_str());
    const hid_t text = HDF5(H5Tcopy)(hdf5_constant("H5T_C_S1"));
    HDF5(H5Tset_size)(text, H5T_VARIABLE);
    if (name != "DIMENSION_LABELS") HDF5(H5Tset_cset)(text, H5T_CSET_UTF8);
    write(text, text, static_cast<const void*>(pointers.data()), texts && value.is_array());
  }

  Spec stored_;
  std::string name_;
  std::string file_name_;
  Attributes attributes_;
  Hdf5Check require_;
  std::string path_;
  bool exists_;  // the file has other things in it already
  hid_t file_ = -1;
  hid_t dataset_ = -1;
};

class Hdf5PlainWriter final : public ArrayWriter {
 public:
  explicit Hdf5PlainWriter(const Beginning& beginning)
      : packing_(Packing::with_gaps_restored(beginning.spec)), workers_(beginning.host.workers) {
    NewDataset dataset(beginning, packing_);
    const auto lay_out = [&](const Reserve& reserve) {
      write_number(reserve(sizeof(Index)), dataset.create({}, {}));
      dataset.close();
    };
    start_ = read_number<Index>(in_child(lay_out, dataset.failure(), workers_).first.get());
    spool_.emplace(beginning.file, "").reserve(beginning.file.size());
  }

  Sink::Opened open() override { return {packing_writer(spool_.value(), start_, packing_, workers_)}; }

 private:
  Packing packing_;
  Workers workers_;
  std::optional<Spool> spool_;
  Index start_;
};

class Hdf5ChunkWriter final : public ChunkWriter {
 public:
  explicit Hdf5ChunkWriter(const Beginning& beginning)
      : ChunkWriter({beginning.spec.shape, choose_chunk(beginning.spec, beginning.settings)},
                    Packing::with_gaps_restored(beginning.spec), Edges::kPadded),
        workers_(beginning.host.workers) {
    const Compression compression = beginning.settings.compression.value_or(Compression::kNone);
    if (compression != Compression::kNone && size_of(packing_.to) > 1)
      filters_.push_back({ChunkFilter::Kind::kShuffle, size_of(packing_.to)});
    if (compression != Compression::kNone)
      filters_.push_back({compression == Compression::kZstd ? ChunkFilter::Kind::kZstd : ChunkFilter::Kind::kZlib});
    NewDataset dataset(beginning, packing_);
    const auto serve = [&](std::string_view request, const Reserve& /*reserve*/) {
      if (request == kBegin) {
        dataset.create(grid_.chunk, filters_);
      } else {
        request == kEnd ? dataset.close() : dataset.add_chunk(request);
      }
    };
    child_ = std::make_unique<Child>(serve, dataset.failure());
    child_->ask({kBegin}, workers_);
  }

  void finish() override { child_->ask({kEnd}, workers_); }

 private:
  // Any longer request is a chunk.
  static constexpr std::string_view kBegin = "B";
  static constexpr std::string_view kEnd = "E";

  std::string encode(const Shape& /*position*/, std::span<std::byte> values) override {
    std::string bytes = filters_.empty() ? std::string(as_text(values)) : filtered(filters_[0], as_text(values));
    return filters_.size() > 1 ? filtered(filters_[1], bytes) : bytes;
  }

  void store(const Shape& position, std::string_view encoded) override {
    const Shape corner = grid_.full_box(position).begin;
    child_->ask({as_text(std::as_bytes(std::span(corner))), encoded}, workers_);
  }

  Workers workers_;
  std::vector<ChunkFilter> filters_;
  std::unique_ptr<Child> child_;
};

}  // namespace

std::unique_ptr<ArrayWriter> begin_hdf5(const Beginning& beginning) {
  const OutputSettings& settings = beginning.settings;
  const bool chunked =
      settings.compression.value_or(Compression::kNone) != Compression::kNone || !settings.chunks.empty();
  if (chunked && beginning.spec.rank() > 0 && beginning.spec.stored() > 0)
    return std::make_unique<Hdf5ChunkWriter>(beginning);
  return std::make_unique<Hdf5PlainWriter>(beginning);
}

}  // namespace gpukit::io
