#include "lib/io/hdf5/api.hpp"

namespace gpukit::io {

hid_t hdf5_constant(std::string_view name) {
  HDF5(H5open)();
  HDF5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);
  return *static_cast<const hid_t*>(library<kLibHdf5>().find(fmt::format("{}_g", name).c_str()));
}

hid_t hdf5_file_access(bool in_memory) {
  const hid_t access = HDF5(H5Pcreate)(hdf5_constant("H5P_CLS_FILE_ACCESS_ID"));
  if (in_memory) HDF5(H5Pset_fapl_core)(access, size_t{1} << 20, false);
  HDF5(H5Pset_file_locking)(access, false, true);  // which many cluster file systems lack
  return access;
}

hid_t open_hdf5_file(InputFile& file) {
  const hid_t access = hdf5_file_access(file.path().empty());
  if (file.path().empty())
    HDF5(H5Pset_file_image)(access, const_cast<char*>(file.contents().data()), file.contents().size());
  // The name of a file in memory must not be that of a real one.
  return HDF5(H5Fopen)(file.path().empty() ? "/dev/null/memory" : file.path().c_str(), kHdf5ReadOnly, access);
}

hid_t hdf5_type(DType dtype, const char* real, const char* imaginary) {
  const Index size = size_of(dtype);
  if (is_complex(dtype)) {
    const hid_t part = hdf5_type(floating_type(false, is_double(dtype)));
    const hid_t pair = HDF5(H5Tcreate)(H5T_COMPOUND, static_cast<size_t>(size));
    HDF5(H5Tinsert)(pair, real, 0, part);
    HDF5(H5Tinsert)(pair, imaginary, static_cast<size_t>(size / 2), part);
    return pair;
  }
  if (dtype == DType::kFloat16) {
    const hid_t half = HDF5(H5Tcopy)(hdf5_type(DType::kFloat32));
    HDF5(H5Tset_fields)(half, 15, 10, 5, 0, 10);  // the sign's place; the exponent's place and size; the mantissa's
    HDF5(H5Tset_size)(half, 2);
    HDF5(H5Tset_ebias)(half, 15);
    return half;
  }
  return hdf5_constant(is_floating(dtype) ? fmt::format("H5T_IEEE_F{}LE", 8 * size)
                                          : fmt::format("H5T_STD_{}{}LE", kind_of(dtype) == 'i' ? 'I' : 'U', 8 * size));
}

}  // namespace gpukit::io
