// The words that stand for a kernel's arguments.
#pragma once

#include "lib/model/operation.hpp"

namespace gpukit::kernel {

struct Argument {
  enum class Role : std::uint8_t { kIn, kInOut, kOut, kScalar };

  std::string word;
  Role role = Role::kIn;
  std::string file;
  size_t input = 0;   // the file's place among the stage's inputs
  Spec spec;          // a file's is known once it is opened
  std::string bytes;  // of a scalar

  [[nodiscard]] bool reads_file() const { return role <= Role::kInOut; }
  [[nodiscard]] bool is_result() const { return role == Role::kInOut || role == Role::kOut; }

  // A structured array's elements as the file had them, in this machine's byte order.
  [[nodiscard]] std::optional<Record> record() const;
  [[nodiscard]] Index element_size() const;
  [[nodiscard]] Index size() const { return element_count(shape_of_elements(spec)) * element_size(); }
};

Argument parse_argument(const std::string& word);

}  // namespace gpukit::kernel
