#include "lib/io/hdf5/server.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "lib/io/files/scanner.hpp"
#include "lib/io/files/siblings.hpp"
#include "lib/io/hdf5/object.hpp"
#include "lib/io/hdf5/survey.hpp"

namespace gpukit::io {
namespace {

// The library fills `text` and returns its length, and may be asked for that alone.
template <class Get>
std::string text_from(const Get& get) {
  std::string text(static_cast<size_t>(std::max<ssize_t>(get(nullptr, 0), 0)), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

class Hdf5Server {
 public:
  explicit Hdf5Server(InputFile& file) : file_(file), require_{file.name() + " is a truncated or damaged HDF5 file."} {}

  void answer(std::string_view request, const Reserve& reserve) {
    if (root_ < 0) open_file();
    const std::string_view body = request.substr(1);
    if (request.starts_with(kReadStored) || request.starts_with(kReadDecoded))
      return read_box(body, request.starts_with(kReadStored), reserve);
    const std::string path(body);
    const std::vector<std::uint8_t> bytes =
        Attributes::to_msgpack(request.starts_with(kListGroup) ? list(path) : describe(path));
    std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(reserve(std::ssize(bytes))));
  }

 private:
  void open_file() {
    root_ = require_(open_hdf5_file(file_));
    links_ = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_LINK_ACCESS_ID"));
    const auto vet = [](const char* parent, const char*, const char* child, const char*, unsigned*, hid_t, void* self) {
      Hdf5Server& server = *static_cast<Hdf5Server*>(self);
      server.link_fault_ = server.fault_of_link(parent, child);
      return server.link_fault_.empty() ? 0 : -1;
    };
    HDF5(H5Pset_elink_cb)(links_, vet, this);
  }

  // A link may lead to another file, but only to one in the folder of the file that the user named, or below it.
  [[nodiscard]] std::string fault_of_link(const std::string& from, const std::string& to) const {
    const std::filesystem::path target = std::filesystem::path(from).parent_path() / to;
    if (file_.path().empty() || !lies_in_folder(target, std::filesystem::path(file_.path()).parent_path()))
      return fmt::format("has a link to {}, which leads outside its folder. If you trust it, name that file itself.",
                         printable(to));
    return std::filesystem::is_regular_file(target) ? ""
                                                    : fmt::format("has a link to {}, which is missing.", printable(to));
  }

  // Negative if there is no such object.
  hid_t open(hid_t file, const std::string& path) {
    const hid_t object = HDF5(H5Oopen)(file, path.c_str(), links_);
    if (!link_fault_.empty()) file_.reject(link_fault_);
    return object;
  }

  static std::string file_of(hid_t object) {
    return text_from([&](char* text, size_t room) { return HDF5(H5Fget_name)(object, text, room); });
  }

  // For each dataset its path, its description, and whether it only gives the coordinates of others.
  Attributes list(const std::string& path) {
    const hid_t group = require_(open(root_, path));
    std::vector<std::string> names;
    const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* all) {
      if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(all)->emplace_back(name);
      return 0;
    };
    require_(HDF5(H5Lvisit)(group, H5_INDEX_NAME, H5_ITER_INC, add, &names));
    Attributes members = Attributes::array();
    for (const std::string& name : names) {
      const hid_t object = require_(open(group, name));
      if (HDF5(H5Iget_type)(object) == H5I_DATASET) {
        const bool scale = HDF5(H5Aexists)(object, "CLASS") > 0;
        const Attributes attributes = scale ? hdf5_attributes(object) : Attributes();
        const auto numbers = numbers_of(HDF5(H5Dget_type)(object));
        const auto shape = shape_of_space(HDF5(H5Dget_space)(object));
        if (member_of(attributes, "NAME")
                .dump(-1, ' ', false, Attributes::error_handler_t::replace)
                .find("not a netCDF variable") == std::string::npos) {
          members.push_back({(path.ends_with('/') ? path : path + "/") + name,
                             numbers && shape ? describe_array({numbers->dtype, *shape}) : "",
                             member_of(attributes, "CLASS") == "DIMENSION_SCALE"});
        }
      }
      HDF5(H5Oclose)(object);  // HDF5 searches all open objects whenever it opens another
    }
    return members;
  }

  // Null unless there is a group or a dataset of numbers.
  Attributes describe(const std::string& path) {
    dataset_ = open(root_, path);
    if (dataset_ >= 0 && HDF5(H5Iget_type)(dataset_) == H5I_GROUP) return "group";
    if (dataset_ < 0 || HDF5(H5Iget_type)(dataset_) != H5I_DATASET) return {};
    const hid_t storage = require_(HDF5(H5Dget_create_plist)(dataset_));
    require_values_nearby(dataset_, 0);
    numbers_ = numbers_of(require_(HDF5(H5Dget_type)(dataset_)));
    const std::optional<Shape> shape = shape_of_space(require_(HDF5(H5Dget_space)(dataset_)));
    if (!numbers_ || !shape) return {};
    const Attributes attributes = hdf5_attributes(dataset_);
    Attributes facts{
        {"dtype", name_of(numbers_->dtype)}, {"big_endian", numbers_->big_endian},
        {"as_stored", numbers_->as_stored},  {"shape", *shape},
        {"attributes", attributes},          {"axis_names", hdf5_axis_names(dataset_, attributes, shape->size())},
        {"filters", Attributes::array()}};
    const H5D_layout_t layout = HDF5(H5Pget_layout)(storage);
    if (layout == H5D_CHUNKED) describe_chunks(storage, shape->size(), facts);
    if (const haddr_t offset = HDF5(H5Dget_offset)(dataset_);
        layout == H5D_CONTIGUOUS && numbers_->as_stored && HDF5(H5Dget_storage_size)(dataset_) > 0 &&
        offset <= INT64_MAX && file_of(dataset_) == file_of(root_))
      facts["offset"] = offset;
    return facts;
  }

  void describe_chunks(hid_t storage, size_t rank, Attributes& facts) const {
    std::vector<hsize_t> chunk(rank);
    require_(HDF5(H5Pget_chunk)(storage, static_cast<int>(rank), chunk.data()) == static_cast<int>(rank) ? 0 : -1);
    facts["chunk"] = chunk;
    unsigned options = 0;
    HDF5(H5Pget_chunk_opts)(storage, &options);
    if (options != 0) facts["as_stored"] = false;  // the chunks at its edges skip the filters
    for (int i = 0; i < HDF5(H5Pget_nfilters)(storage); ++i) {
      std::array<char, 256> name{};
      size_t parameters = 0;
      unsigned flags = 0;
      const H5Z_filter_t id = HDF5(H5Pget_filter2)(storage, static_cast<unsigned>(i), &flags, &parameters, nullptr,
                                                   name.size(), name.data(), nullptr);
      facts["filters"].push_back({id, name.data(), HDF5(H5Zfilter_avail)(id) > 0});
    }
  }

  // A virtual dataset takes its values from others. The library would give fill values for one that is missing.
  void require_values_nearby(hid_t dataset, int depth) {
    constexpr int kDeepest = 4;
    const hid_t storage = require_(HDF5(H5Dget_create_plist)(dataset));
    if (HDF5(H5Pget_external_count)(storage) > 0)
      file_.reject("keeps the array's values in separate raw files. Read those with --raw.");
    size_t count = 0;
    if (HDF5(H5Pget_layout)(storage) == H5D_VIRTUAL)
      require_(depth < kDeepest ? HDF5(H5Pget_virtual_count)(storage, &count) : -1);
    for (size_t i = 0; i < count; ++i) {
      const std::string name =
          text_from([&](char* text, size_t room) { return HDF5(H5Pget_virtual_filename)(storage, i, text, room); });
      const std::string path =
          text_from([&](char* text, size_t room) { return HDF5(H5Pget_virtual_dsetname)(storage, i, text, room); });
      if (const std::string fault = name == "." ? "" : fault_of_link(file_of(dataset), name); !fault.empty())
        file_.reject(fault);
      const std::filesystem::path other = std::filesystem::path(file_of(dataset)).replace_filename(name);
      const hid_t file = name == "." ? HDF5(H5Iget_file_id)(dataset)
                                     : require_(HDF5(H5Fopen)(other.c_str(), kHdf5ReadOnly, hdf5_file_access(false)));
      const hid_t source = open(file, path);
      if (source < 0)
        file_.reject(fmt::format("has a link to {}:{}, which is missing.", printable(name), printable(path)));
      require_values_nearby(source, depth + 1);
      HDF5(H5Oclose)(source);
      HDF5(H5Fclose)(file);
    }
  }

  // A chunk that was never written has no size, and is left to the library, which knows the fill value.
  void read_box(std::string_view box, bool stored, const Reserve& reserve) const {
    const size_t rank = box.size() / sizeof(hsize_t) / 2;
    std::vector<hsize_t> corner(2 * rank + 1);
    box.copy(reinterpret_cast<char*>(corner.data()), box.size());
    const hsize_t* const extents = &corner[rank];
    if (hsize_t size = 0; stored && HDF5(H5Dget_chunk_storage_size)(dataset_, corner.data(), &size) >= 0 && size > 0) {
      file_.admit(static_cast<double>(size));
      std::byte* const answer = reserve(static_cast<Index>(sizeof(Index) + size));
      std::uint32_t skipped = 0;
      require_(HDF5(H5Dread_chunk)(dataset_, H5P_DEFAULT, corner.data(), &skipped, answer + sizeof(Index)));
      return write_number(answer, Index{skipped});
    }
    const Index bytes = Spec{numbers_.value().dtype, {extents, extents + rank}}.bytes();
    std::byte* const answer = reserve(Index{sizeof(Index)} + bytes);
    write_number(answer, kDecodedValues);
    std::fill_n(answer + sizeof(Index), bytes, std::byte{0});
    const hid_t in_file = require_(HDF5(H5Dget_space)(dataset_));
    const hid_t in_memory = require_(HDF5(H5Screate_simple)(static_cast<int>(rank), extents, nullptr));
    if (rank > 0)
      require_(HDF5(H5Sselect_hyperslab)(in_file, H5S_SELECT_SET, corner.data(), nullptr, extents, nullptr));
    Hdf5Check{file_.name() + " is damaged: a chunk does not decode, or fails its checksum."}(
        HDF5(H5Dread)(dataset_, numbers_.value().in_memory, in_memory, in_file, H5P_DEFAULT, answer + sizeof(Index)));
    HDF5(H5Sclose)(in_file);
    HDF5(H5Sclose)(in_memory);
  }

  InputFile& file_;
  Hdf5Check require_;
  hid_t root_ = -1;
  hid_t links_ = -1;  // how they are followed
  std::string link_fault_;
  hid_t dataset_ = -1;
  std::optional<Hdf5Numbers> numbers_;
};

}  // namespace

// The child never returns from the constructor, so the server there lives on.
std::unique_ptr<Child> serve_hdf5(InputFile& file) {
  load_hdf5(&file);
  Hdf5Server server(file);
  return std::make_unique<Child>(
      [&](std::string_view request, const Reserve& reserve) { server.answer(request, reserve); },
      file.name() + " is a truncated or damaged HDF5 file.");
}

}  // namespace gpukit::io
