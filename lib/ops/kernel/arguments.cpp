#include "lib/ops/kernel/arguments.hpp"

#include <charconv>

#include "lib/expr/syntax.hpp"

namespace gpukit::kernel {
namespace {

template <class T>
T parse_scalar(std::string_view text, DType dtype) {
  if constexpr (std::is_integral_v<T>) {
    T value{};
    if (const auto [stop, status] = std::from_chars(text.begin(), text.end(), value);
        stop == text.end() && status == std::errc())
      return value;
    return static_cast<T>(parse_index(text, static_cast<Index>(kLowest<T>),
                                      static_cast<Index>(std::min<std::uint64_t>(kHighest<T>, INT64_MAX))));
  } else {
    const std::string word = lower_case(text);
    const auto number = word == "true" || word == "false" ? expr::Number(word == "true") : expr::to_number(word);
    if (!number) refuse("'{}' is not a number", text);
    const auto z = expr::as_complex(*number);
    if (!kIsComplex<T> && z.imag() != 0) refuse("{} is complex", text);
    const T value = convert<T>(Complex<double>{z.real(), z.imag()});
    if (std::isfinite(std::abs(z)) && !is_finite(convert<Complex<double>>(value)))
      refuse("{} is too large for {}", text, name_of(dtype));
    return value;
  }
}

}  // namespace

std::optional<Record> Argument::record() const {
  std::optional<Record> native = spec.metadata.origin.record;
  for (Field& field : native ? std::span(native->fields) : std::span<Field>()) field.big_endian = false;
  return native;
}

Index Argument::element_size() const {
  return spec.metadata.origin.record ? spec.metadata.origin.record->size : size_of(spec.dtype);
}

Argument parse_argument(const std::string& word) {
  const size_t colon = word.find(':');
  if (colon == std::string::npos || colon + 1 == word.size())
    refuse("'{}' is not an argument. One is in:FILE, inout:FILE, out:DTYPE:SHAPE or DTYPE:VALUE.", word);
  const std::string head = word.substr(0, colon);
  const std::string rest = word.substr(colon + 1);
  if (head == "in" || head == "inout") return {word, head == "in" ? Argument::Role::kIn : Argument::Role::kInOut, rest};
  try {
    if (head == "out") {
      const auto parts = split(rest, ":");
      if (parts.size() != 2) refuse("a new array is out:DTYPE:SHAPE, such as out:float32:480x640");
      return {.word = word,
              .role = Argument::Role::kOut,
              .spec = {parse_dtype(parts[0]), parse_indices(parts[1], "xX,", 0)}};
    }
    Argument scalar{.word = word, .role = Argument::Role::kScalar, .spec = {parse_dtype(head)}};
    visit(scalar.spec.dtype, [&]<class T>(T) {
      const T value = parse_scalar<T>(rest, scalar.spec.dtype);
      scalar.bytes = std::string(reinterpret_cast<const char*>(&value), sizeof value);
    });
    return scalar;
  } catch (const Error& error) {
    refuse("{}: {}.", word, error.what());
  }
}

}  // namespace gpukit::kernel
