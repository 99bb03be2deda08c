#pragma once

#include "lib/core/operation.hpp"

namespace gpukit {

// A kernel of rank 1 or 2.
struct Weights {
  Shape shape;
  std::vector<double> values;
};

// A name such as gaussian:2, a literal such as "1,2;3,4", or a file. Names and one-row literals suit either rank.
class KernelSource {
 public:
  KernelSource() = default;
  KernelSource(const std::string& text, const Loader& load, bool normalise);

  [[nodiscard]] const Weights& for_signal() const { return signal_; }
  [[nodiscard]] const Weights& for_picture() const { return picture_; }

 private:
  bool read_name(std::string_view text);
  bool read_literal(std::string_view text);
  void read_file(const std::string& path, const Loader& load);

  Weights signal_;
  Weights picture_;
};

// A kernel as the product of a column and a row.
struct Factors {
  std::vector<double> column;
  std::vector<double> row;
};

// Each weight must be reproduced within `tolerance` of itself.
std::optional<Factors> separate(const std::vector<double>& weights, Index rows, Index columns, double tolerance);

}  // namespace gpukit
