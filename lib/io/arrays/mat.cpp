#include "lib/io/arrays/mat.hpp"

#include <algorithm>
#include <array>

#include "lib/arrays/conversion.hpp"
#include "lib/io/arrays/binary.hpp"

namespace gpukit::io {
namespace {

constexpr int kFirstNumericClass = 6;
constexpr std::array kClasses{DType::kFloat64, DType::kFloat32, DType::kInt8,   DType::kUint8, DType::kInt16,
                              DType::kUint16,  DType::kInt32,   DType::kUint32, DType::kInt64, DType::kUint64};
constexpr std::array kElementTypes{9, 7, 1, 2, 3, 4, 5, 6, 12, 13};  // of the same

}  // namespace

std::optional<DType> type_of_element(Index number) {
  const auto* const found = std::ranges::find(kElementTypes, number);
  return found != kElementTypes.end() ? std::optional(kClasses.at(found - kElementTypes.begin())) : std::nullopt;
}

int element_type_of(DType dtype) { return kElementTypes.at(class_of(dtype) - kFirstNumericClass); }

std::optional<DType> type_of_class(Index number) {
  if (number == kSparseClass) return DType::kFloat64;
  number -= kFirstNumericClass;
  return number >= 0 && number < std::ssize(kClasses) ? std::optional(kClasses.at(number)) : std::nullopt;
}

int class_of(DType dtype) {
  if (dtype == DType::kBool) dtype = DType::kUint8;
  return kFirstNumericClass + static_cast<int>(std::ranges::find(kClasses, dtype) - kClasses.begin());
}

DType variable_type(DType of_class, bool complex, bool logical) {
  return complex ? floating_type(true, of_class != DType::kFloat32) : logical ? DType::kBool : of_class;
}

Array join_parts(Array real, std::optional<Array> imaginary, DType dtype, Index count, const InputFile& file,
                 const Workspace& host) {
  if (real.spec.stored() != count || (imaginary && imaginary->spec.stored() != count))
    file.reject("is damaged: a variable's values do not fit its shape.");
  Array values = real.dtype() == dtype ? std::move(real) : cast_array(real, dtype, host);
  if (!imaginary) return values;
  const Array second = cast_array(*imaginary, floating_type(false, is_double(dtype)), host);
  visit_real(second.dtype(), [&]<class T>(T) {
    for (Index i = 0; i < count; ++i) values.data<Complex<T>>()[i].im = second.data<T>()[i];
  });
  return values;
}

Array to_row_major(Array values, const Shape& shape, const Workspace& host) {
  values.spec.shape.assign(shape.rbegin(), shape.rend());
  return with_axes_reversed(values, host);
}

Array to_column_major(const Array& array, const Workspace& host) {
  Array values = with_axes_reversed(array, host);
  while (values.spec.rank() < 2) values.spec.shape.insert(values.spec.shape.begin(), 1);
  return array.dtype() == DType::kFloat16 ? cast_array(values, DType::kFloat32, host) : std::move(values);
}

std::string mat_header(std::string_view version, char code) {
  return fmt::format("{:<116}", fmt::format("MATLAB {} MAT-file, written by gpukit", version)) + std::string(9, '\0') +
         code + "IM";
}

void accept_mat(const Spec& spec, const std::string& variable, const std::string& name) {
  constexpr size_t kLongestName = 63;
  const auto fits = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
  if (variable.size() > kLongestName || !std::ranges::all_of(variable, fits) || std::isalpha(variable[0]) == 0)
    refuse(
        "--name {} is not a MATLAB name, which must be a letter followed by up to 62 letters, digits or underscores.",
        variable);
  if (spec.rank() > kMaxRank) refuse("the result has {} axes, but {} is written with at most 8.", spec.rank(), name);
}

}  // namespace gpukit::io
