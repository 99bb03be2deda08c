// Whether each argument is what its parameter will take it for.
#include <algorithm>

#include "lib/ops/kernel/source.hpp"

namespace gpukit::kernel {
namespace {

using Role = Argument::Role;

struct Known {
  DType dtype;
  Index lanes = 1;  // of a vector type such as float4
};

// Of the type itself, or of what it points to. Empty for void and for structs.
std::optional<Known> known_type(std::string_view type) {
  using enum DType;
  static const std::map<std::string_view, DType> kTypes{{"bool", kBool},
                                                        {"char", kInt8},
                                                        {"signed char", kInt8},
                                                        {"unsigned char", kUint8},
                                                        {"uchar", kUint8},
                                                        {"short", kInt16},
                                                        {"unsigned short", kUint16},
                                                        {"ushort", kUint16},
                                                        {"int", kInt32},
                                                        {"unsigned int", kUint32},
                                                        {"uint", kUint32},
                                                        {"long", kInt64},
                                                        {"long long", kInt64},
                                                        {"longlong", kInt64},
                                                        {"unsigned long", kUint64},
                                                        {"ulong", kUint64},
                                                        {"unsigned long long", kUint64},
                                                        {"ulonglong", kUint64},
                                                        {"__half", kFloat16},
                                                        {"float", kFloat32},
                                                        {"double", kFloat64}};
  type = trim(type.substr(0, std::min({type.find_first_of("*("), type.find(" const"), type.find(" volatile")})));
  if (type.empty()) return std::nullopt;  // "(anonymous namespace)::T"
  if (type.ends_with("::complex<float>") || type.ends_with("::complex<double>"))
    return Known{floating_type(true, type.ends_with("double>"))};
  const bool vector = type.back() >= '1' && type.back() <= '4';
  const auto found = kTypes.find(type.substr(0, type.size() - (vector ? 1 : 0)));
  return found == kTypes.end() ? std::nullopt : std::optional(Known{found->second, vector ? type.back() - '0' : 1});
}

// Integers of one size are alike, and a complex number is two real ones.
bool reads_as(DType given, const Known& known) {
  if (is_complex(given) && !is_complex(known.dtype))
    return known.lanes % 2 == 0 && known.dtype == floating_type(false, is_double(given));
  return is_floating(given) || is_floating(known.dtype) ? given == known.dtype : size_of(given) == size_of(known.dtype);
}

std::string misfit_of_value(const Parameter& parameter, const Argument& argument, const std::optional<Known>& known) {
  if (argument.role != Role::kScalar && (known || argument.role != Role::kIn))
    return known ? fmt::format("give a value, as in {}:1", name_of(known->dtype))
                 : "a struct is given as in:FILE, with one element";
  if (known && !reads_as(argument.spec.dtype, *known)) return fmt::format("give it as {}:VALUE", name_of(known->dtype));
  if (known && kind_of(known->dtype) != kind_of(argument.spec.dtype) && !is_floating(known->dtype) &&
      (argument.bytes.back() & 0x80) != 0)
    return fmt::format("that value does not fit {}", name_of(known->dtype));
  return argument.size() == parameter.size ? ""
                                           : fmt::format("that is {} bytes, not {}", argument.size(), parameter.size);
}

std::string misfit(const Parameter& parameter, const Argument& argument) {
  const std::optional<Known> known = known_type(parameter.type);
  const auto& record = argument.spec.metadata.origin.record;
  if (record && record->description.empty()) return "that has fields which gpukit cannot carry, such as text";
  if (parameter.type.ends_with('&')) return "a kernel cannot take a reference";
  if (!is_pointer(parameter))
    return misfit_of_value(parameter, argument,
                           known && known->lanes > 1 && argument.role == Role::kIn ? std::nullopt : known);
  if (argument.role == Role::kScalar) return "give an array: in:FILE, inout:FILE or out:DTYPE:SHAPE";
  if (std::ranges::count(parameter.type, '*') > 1 && !parameter.type.ends_with(">*"))
    return "a file cannot hold pointers";
  if (argument.is_result() && parameter.type.ends_with("const*"))
    return "the kernel cannot write there. Use in:, or check the order";
  if (known && (!reads_as(argument.spec.dtype, *known) ||
                (record && record->size != std::ssize(record->fields) * size_of(known->dtype))))
    return fmt::format("that holds {}. gpukit convert --dtype {} changes a file's type",
                       record ? "records" : name_of(argument.spec.dtype), name_of(known->dtype));
  const Index wanted = parameter.pointee_size;
  if (wanted == 0 || argument.element_size() == wanted) return {};
  if (record && !known)
    return fmt::format("its records have {} bytes, and the struct has {}. NumPy pads as C does with align=True",
                       record->size, wanted);
  const Index row = argument.spec.shape.empty() ? 0 : argument.spec.shape.back() * size_of(argument.spec.dtype);
  if (known ? argument.size() % wanted == 0 : row == wanted) return {};
  return fmt::format("that is {} of {}, and an element has {} bytes", gpukit::describe_extents(argument.spec.shape),
                     name_of(argument.spec.dtype), wanted);
}

}  // namespace

void require_fit(const std::string& name, const std::vector<Parameter>& parameters,
                 const std::vector<Argument>& arguments) {
  std::vector<std::string> types;
  for (const Parameter& parameter : parameters) types.push_back(parameter.type);
  if (parameters.size() != arguments.size())
    refuse("{}({}) takes {}, but was given {}.", name, join(types, ", "), counted(parameters.size(), "argument"),
           arguments.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (const std::string why = misfit(parameters[i], arguments[i]); !why.empty())
      refuse("parameter {} of {} is {}, but is given {}: {}.", i + 1, name, types[i], arguments[i].word, why);
  }
}

}  // namespace gpukit::kernel
