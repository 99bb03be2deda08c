#pragma once

#include "lib/core/operation.hpp"

namespace gpukit {

// A kernel of rank 1 to 3.
struct Weights {
  Shape shape;
  std::vector<double> values;
};

// A name such as gaussian:2, a literal such as "1,2;3,4", or a file.
class KernelSource {
 public:
  KernelSource() = default;
  KernelSource(const std::string& text, const Loader& load, bool normalise);

  // A name takes the rank that is asked for, and a row or a column can become a vector. Anything else keeps its own.
  [[nodiscard]] Weights weights(size_t rank) const;

 private:
  [[nodiscard]] bool is_named() const { return given_.values.empty(); }
  bool read_name(std::string_view text);
  bool read_literal(std::string_view text);
  void read_file(const std::string& path, const Loader& load);
  [[nodiscard]] Weights named(size_t rank) const;

  std::string text_;
  bool normalise_ = false;
  Weights given_;
  std::vector<double> line_;  // of a name; empty for the Laplacian
  double identity_ = 0;       // if not 0, the kernel is taken from this much of the identity
};

}  // namespace gpukit
