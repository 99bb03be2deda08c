#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace gpukit {

enum class ErrorKind : std::uint8_t { kFile, kMemory, kDevice, kUsage, kAnswer, kNoGpu, kInterrupted };

// The message names the thing, the value and the way out.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, const std::string& quotation = "")
      : std::runtime_error(message), kind_(kind), quotation_(quotation) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

  // Lines to show beneath the message, such as the user's text with a caret under the mistake.
  [[nodiscard]] std::string_view quotation() const { return quotation_.what(); }

 private:
  ErrorKind kind_;
  std::runtime_error quotation_;  // a string whose copies cannot throw
};

// Thrown by a variant that finds the values unfit for it, or its library missing. The engine then tries the next one.
class Declined : public Error {
 public:
  explicit Declined(const std::string& reason, ErrorKind kind = ErrorKind::kUsage) : Error(kind, reason) {}
};

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(kind, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Wrong usage, or shapes and types that do not fit the command.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail(ErrorKind::kUsage, format, std::forward<Arguments>(arguments)...);
}

// The exception being handled, whatever its type. Call it inside a catch block.
Error current_error();

// What errno says.
std::string system_message();

}  // namespace gpukit
