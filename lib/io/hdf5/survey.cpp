#include "lib/io/hdf5/survey.hpp"

#include <algorithm>

namespace gpukit::io {
namespace {

std::string member_name(hid_t type, unsigned number) {
  const char* const name = HDF5(H5Tget_member_name)(type, number);
  return name != nullptr ? lower_case(name) : "";
}

Hdf5Numbers numbers_as(DType dtype, hid_t type) {
  const hid_t little = HDF5(H5Tcopy)(type);
  HDF5(H5Tset_order)(little, H5T_ORDER_LE);
  const bool as_stored = HDF5(H5Tequal)(little, hdf5_type(dtype)) > 0;
  return {dtype, as_stored ? type : hdf5_type(dtype), as_stored, as_stored && HDF5(H5Tget_order)(type) == H5T_ORDER_BE};
}

std::optional<Hdf5Numbers> complex_numbers_of(hid_t type) {
  const std::string names = HDF5(H5Tget_nmembers)(type) == 2 ? member_name(type, 0) + " " + member_name(type, 1) : "";
  if (names != "r i" && names != "re im" && names != "real imag") return std::nullopt;
  const hid_t part_type = HDF5(H5Tget_member_type)(type, 0);
  const std::optional<Hdf5Numbers> part = numbers_of(part_type);
  if (!part || is_complex(part->dtype)) return std::nullopt;
  const DType dtype = promote_to_floating(part->dtype, DType::kComplex64);
  const auto size = static_cast<size_t>(size_of(dtype));
  if (part->as_stored && is_floating(part->dtype) && HDF5(H5Tget_size)(type) == size &&
      HDF5(H5Tget_member_offset)(type, 1) == size / 2 && HDF5(H5Tget_size)(part_type) == size / 2 &&
      HDF5(H5Tequal)(part_type, HDF5(H5Tget_member_type)(type, 1)) > 0)
    return Hdf5Numbers{dtype, type, true, part->big_endian};
  return Hdf5Numbers{dtype, hdf5_type(dtype, HDF5(H5Tget_member_name)(type, 0), HDF5(H5Tget_member_name)(type, 1)),
                     false, false};
}

template <class T>
Attributes read_as(hid_t attribute, hid_t type, size_t count) {
  std::vector<T> values(count);
  return HDF5(H5Aread)(attribute, type, values.data()) < 0 ? Attributes() : Attributes(values);
}

Attributes read_texts(hid_t attribute, hid_t type, size_t count) {
  Attributes texts;
  if (HDF5(H5Tis_variable_str)(type) > 0) {
    std::vector<const char*> pointers(count);
    if (HDF5(H5Aread)(attribute, type, static_cast<void*>(pointers.data())) < 0) return texts;
    for (const char* const text : pointers) texts.push_back(text != nullptr ? text : "");
    return texts;
  }
  const size_t length = HDF5(H5Tget_size)(type);
  if (length * count > HDF5(H5Aget_storage_size)(attribute)) return texts;
  std::string all(length * count, '\0');
  if (HDF5(H5Aread)(attribute, type, all.data()) < 0) return texts;
  for (size_t i = 0; i < count; ++i)
    texts.push_back(all.substr(i * length, std::min(all.find('\0', i * length) - i * length, length)));
  return texts;
}

// Null if it is of another kind. A list of one is that one.
Attributes read_attribute(hid_t attribute) {
  constexpr hssize_t kLongestList = 4096;
  const hid_t type = HDF5(H5Aget_type)(attribute);
  const hssize_t points = HDF5(H5Sget_simple_extent_npoints)(HDF5(H5Aget_space)(attribute));
  if (points < 1 || points > kLongestList) return {};
  const auto count = static_cast<size_t>(points);
  Attributes values;
  switch (HDF5(H5Tget_class)(type)) {
    case H5T_STRING: values = read_texts(attribute, type, count); break;
    case H5T_FLOAT: values = read_as<double>(attribute, hdf5_type(DType::kFloat64), count); break;
    case H5T_INTEGER:
    case H5T_ENUM:
      values = HDF5(H5Tget_sign)(type) == H5T_SGN_NONE
                   ? read_as<std::uint64_t>(attribute, hdf5_type(DType::kUint64), count)
                   : read_as<Index>(attribute, hdf5_type(DType::kInt64), count);
      break;
    default: break;
  }
  return values.size() == 1 ? values[0] : values;
}

}  // namespace

std::optional<Hdf5Numbers> numbers_of(hid_t type) {
  const auto size = static_cast<Index>(HDF5(H5Tget_size)(type));
  switch (HDF5(H5Tget_class)(type)) {
    case H5T_INTEGER: {
      const auto dtype = find_dtype(HDF5(H5Tget_sign)(type) == H5T_SGN_NONE ? 'u' : 'i',
                                    static_cast<Index>(std::bit_ceil(static_cast<size_t>(size))));
      return dtype ? std::optional(numbers_as(*dtype, type)) : std::nullopt;
    }
    case H5T_FLOAT:
      if (const Hdf5Numbers half = numbers_as(DType::kFloat16, type); half.as_stored) return half;
      return numbers_as(floating_type(false, size > 4), type);
    case H5T_ENUM: {
      std::optional<Hdf5Numbers> numbers = numbers_of(HDF5(H5Tget_super)(type));
      if (!numbers || !numbers->as_stored) return std::nullopt;
      numbers->in_memory = type;
      if (size == 1 && HDF5(H5Tget_nmembers)(type) == 2 && member_name(type, 0) == "false")
        numbers->dtype = DType::kBool;
      return numbers;
    }
    case H5T_COMPOUND: return complex_numbers_of(type);
    default: return std::nullopt;
  }
}

std::optional<Shape> shape_of_space(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = HDF5(H5Sget_simple_extent_dims)(space, extents.data(), nullptr);
  if (rank < 0 || HDF5(H5Sget_simple_extent_type)(space) == H5S_NULL || std::ranges::max(extents) > INT64_MAX)
    return {};
  return Shape(extents.begin(), extents.begin() + rank);
}

Attributes hdf5_attributes(hid_t object) {
  Attributes attributes = Attributes::object();
  const auto add = [](hid_t owner, const char* name, const H5A_info_t* /*facts*/, void* all) {
    const hid_t attribute = HDF5(H5Aopen)(owner, name, H5P_DEFAULT);
    if (Attributes value = read_attribute(attribute); !value.is_null())
      (*static_cast<Attributes*>(all))[name] = std::move(value);
    HDF5(H5Aclose)(attribute);
    return 0;
  };
  HDF5(H5Aiterate2)(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &attributes);
  return attributes;
}

std::vector<std::string> hdf5_axis_names(hid_t dataset, const Attributes& attributes, size_t rank) {
  std::vector<std::string> names;
  for (const Attributes& label : member_of(attributes, "DIMENSION_LABELS"))
    names.push_back(label.is_string() ? label.get<std::string>() : "");
  if (!names.empty() || HDF5(H5Aexists)(dataset, "DIMENSION_LIST") <= 0) return names;
  // For each axis, references to the datasets that are its scales.
  const hid_t list = HDF5(H5Aopen)(dataset, "DIMENSION_LIST", H5P_DEFAULT);
  std::vector<hvl_t> scales(rank);
  if (HDF5(H5Sget_simple_extent_npoints)(HDF5(H5Aget_space)(list)) != static_cast<hssize_t>(rank) ||
      HDF5(H5Aread)(list, HDF5(H5Tvlen_create)(hdf5_constant("H5T_STD_REF_OBJ")), scales.data()) < 0)
    return names;
  for (const hvl_t& references : scales) {
    std::array<char, 256> path{};
    if (references.len > 0) HDF5(H5Rget_name)(dataset, H5R_OBJECT, references.p, path.data(), path.size());
    names.emplace_back(split(path.data(), "/").back());
  }
  return names;
}

}  // namespace gpukit::io
