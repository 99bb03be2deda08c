// The user's file, and what the compiler says of one of its kernels.
#pragma once

#include <map>

#include "lib/ops/kernel/arguments.hpp"

namespace gpukit::kernel {

using Defines = std::vector<std::pair<std::string, std::string>>;

struct Parameter {
  std::string type;  // as C++ writes it
  Index size;
  Index pointee_size;  // 0 unless it points to a complete type
};

struct Built {
  std::string image;
  std::string symbol;
  std::string warnings;
  bool prints = false;
  size_t grid_rank = 1;  // 2 if it reads blockIdx.y, and 3 if blockIdx.z
  std::vector<Parameter> parameters;
};

class Source {
 public:
  // An empty name stands for the file's only kernel. A file that is only to be checked may have several.
  Source(std::string path, std::string text, std::string name, std::vector<std::string> options, bool only_checked);

  [[nodiscard]] const std::string& name() const { return name_; }

  // Refuses a file that does not compile, quoting the compiler. Safe for any number of threads.
  const Built& build(const Defines& defines, int architecture);

 private:
  [[nodiscard]] std::vector<std::string> kernel_names() const;
  [[noreturn]] void refuse_with(const std::string& log) const;

  std::string path_;
  std::string text_;
  std::string name_;
  std::vector<std::string> options_;
  std::mutex mutex_;
  std::map<std::pair<Defines, int>, Built> built_;
};

// Refuses arguments that the kernel would misread.
void require_fit(const std::string& name, const std::vector<Parameter>& parameters,
                 const std::vector<Argument>& arguments);

inline bool is_pointer(const Parameter& parameter) {
  return parameter.type.ends_with('*') || parameter.type.find("(*)") != std::string::npos;
}

}  // namespace gpukit::kernel
