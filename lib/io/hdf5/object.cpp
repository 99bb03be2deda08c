#include "lib/io/hdf5/object.hpp"

#include <algorithm>
#include <array>

#include "lib/io/hdf5/api.hpp"

namespace gpukit::io {
namespace {

std::optional<DType> dtype_of(hid_t type) {
  const H5T_class_t kind = HDF5(H5Tget_class)(type);
  const auto size = static_cast<Index>(HDF5(H5Tget_size)(type));
  if (kind == H5T_INTEGER) return find_dtype(HDF5(H5Tget_sign)(type) == H5T_SGN_NONE ? 'u' : 'i', size);
  if (kind == H5T_FLOAT) return floating_type(false, size > 4);
  if (kind == H5T_COMPOUND && HDF5(H5Tget_member_index)(type, "real") >= 0 &&
      HDF5(H5Tget_member_index)(type, "imag") >= 0)
    return floating_type(true, size != 8 || HDF5(H5Tget_member_class)(type, 0) != H5T_FLOAT);
  return std::nullopt;
}

}  // namespace

void load_hdf5(InputFile* input) {
  library<kLibHdf5>();
  if (input != nullptr && input->path().empty()) input->contents();
}

Hdf5Object::Hdf5Object(hid_t id, std::string failure) : failure_(std::move(failure)), id_(require(id)) {}

std::int64_t Hdf5Object::require(std::int64_t status) const { return Hdf5Check{failure_}(status); }

Hdf5Object Hdf5Object::open(InputFile& file, std::string failure) { return {open_hdf5_file(file), std::move(failure)}; }

Hdf5Object Hdf5Object::create_in_memory(std::string failure) {
  return {HDF5(H5Fcreate)("/dev/null/memory", kHdf5Truncate, H5P_DEFAULT, hdf5_file_access(true)), std::move(failure)};
}

void Hdf5Object::close() const { HDF5(H5Oclose)(id_); }

bool Hdf5Object::is_group() const { return HDF5(H5Iget_type)(id_) == H5I_GROUP; }

std::vector<std::string> Hdf5Object::children() const {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* list) {
    if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  require(HDF5(H5Literate)(id_, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  return names;
}

Hdf5Object Hdf5Object::child(const std::string& name) const {
  return own(HDF5(H5Oopen)(id_, name.c_str(), H5P_DEFAULT));
}

std::string Hdf5Object::text(const char* attribute) const {
  if (require(HDF5(H5Aexists)(id_, attribute)) == 0) return "";
  const hid_t found = require(HDF5(H5Aopen)(id_, attribute, H5P_DEFAULT));
  const hid_t type = require(HDF5(H5Aget_type)(found));
  std::array<char, 256> value{};
  const bool fits = HDF5(H5Aget_storage_size)(found) < value.size();
  if (fits) require(HDF5(H5Aread)(found, type, value.data()));
  HDF5(H5Aclose)(found);
  if (HDF5(H5Tis_variable_str)(type) <= 0) return value.data();
  const char* const elsewhere = *reinterpret_cast<char* const*>(value.data());
  return elsewhere != nullptr ? elsewhere : "";
}

Index Hdf5Object::number(const char* attribute) const {
  if (require(HDF5(H5Aexists)(id_, attribute)) == 0) return -1;
  const hid_t found = require(HDF5(H5Aopen)(id_, attribute, H5P_DEFAULT));
  Index value = 0;
  require(HDF5(H5Sget_simple_extent_npoints)(HDF5(H5Aget_space)(found)) == 1
              ? HDF5(H5Aread)(found, type_for(DType::kInt64).id_, &value)
              : -1);
  HDF5(H5Aclose)(found);
  return value;
}

void Hdf5Object::set(const char* attribute, hid_t type, const void* value) const {
  const hid_t made =
      require(HDF5(H5Acreate2)(id_, attribute, type, HDF5(H5Screate)(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT));
  require(HDF5(H5Awrite)(made, type, value));
}

void Hdf5Object::set(const char* attribute, const std::string& value) const {
  const hid_t type = require(HDF5(H5Tcopy)(hdf5_constant("H5T_C_S1")));
  require(HDF5(H5Tset_size)(type, value.size()));
  set(attribute, type, value.c_str());
}

void Hdf5Object::set(const char* attribute, int value) const { set(attribute, type_for(DType::kInt32).id_, &value); }

Hdf5Object Hdf5Object::type_for(DType dtype) const { return own(hdf5_type(dtype, "real", "imag")); }

std::optional<Spec> Hdf5Object::spec() const {
  const auto dtype = dtype_of(require(HDF5(H5Dget_type)(id_)));
  const hid_t storage = require(HDF5(H5Dget_create_plist)(id_));
  const bool elsewhere = HDF5(H5Pget_external_count)(storage) > 0 || HDF5(H5Pget_layout)(storage) == H5D_VIRTUAL;
  if (!dtype || elsewhere) return std::nullopt;
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const Index rank = require(HDF5(H5Sget_simple_extent_dims)(HDF5(H5Dget_space)(id_), extents.data(), nullptr));
  Spec spec{*dtype, {extents.begin(), extents.begin() + rank}};
  for (const Index extent : spec.shape) require(extent);
  return spec;
}

void Hdf5Object::read(DType dtype, void* values) const {
  require(HDF5(H5Dread)(id_, type_for(dtype).id_, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

Hdf5Object Hdf5Object::add(const std::string& name, const Array& array) const {
  const std::vector<hsize_t> extents(array.shape().begin(), array.shape().end());
  const hid_t space = require(HDF5(H5Screate_simple)(static_cast<int>(extents.size()), extents.data(), nullptr));
  const hid_t type = type_for(array.dtype()).id_;
  const hid_t options = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_DATASET_CREATE_ID"));
  require(HDF5(H5Pset_obj_track_times)(options, false));  // so that the same array gives the same bytes
  Hdf5Object dataset = own(HDF5(H5Dcreate2)(id_, name.c_str(), type, space, H5P_DEFAULT, options, H5P_DEFAULT));
  require(HDF5(H5Dwrite)(dataset.id_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data()));
  return dataset;
}

void Hdf5Object::copy_image(std::string_view head, const Reserve& reserve) const {
  require(HDF5(H5Fflush)(id_, H5F_SCOPE_GLOBAL));
  const Index size = require(HDF5(H5Fget_file_image)(id_, nullptr, 0));
  char* const image = std::ranges::copy(head, reinterpret_cast<char*>(reserve(std::ssize(head) + size))).out;
  require(HDF5(H5Fget_file_image)(id_, image, static_cast<size_t>(size)));
}

}  // namespace gpukit::io
