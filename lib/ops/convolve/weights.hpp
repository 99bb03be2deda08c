#pragma once

#include "kernels/common/stencil.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// A kernel of rank 1 to 3.
struct Weights {
  Shape shape;
  std::vector<double> values;
  std::vector<double> imaginary_parts = {};  // empty unless it is complex
};

// A name such as gaussian:2, a literal such as "1,2;3,4", or an array.
class KernelSource {
 public:
  // Whether the text is neither a name nor a literal.
  static bool is_array(std::string_view text);

  KernelSource() = default;
  KernelSource(const std::string& text, const Array* array, bool normalise);

  // For these axes of an input. A name takes as many axes, a row or a column can become a vector, and anything else
  // keeps its own. If the result has the input's size, `border` lets a wide named kernel be folded to that size.
  [[nodiscard]] Weights weights(const Spec& input, const std::vector<size_t>& axes, std::optional<Border> border) const;

  [[nodiscard]] bool is_named() const { return given_.values.empty(); }
  [[nodiscard]] size_t rank() const { return sizes_.size() > 1 ? sizes_.size() : given_.shape.size(); }  // 0 if any
  [[nodiscard]] double sample_rate() const { return sample_rate_; }  // 0 unless it is a sound

 private:
  void read_name(std::string_view text);
  void read_literal(std::string_view text);
  void read_array(const Array& array);
  [[nodiscard]] std::vector<double> line_of(const Length& size, const Spec& input, size_t axis) const;
  [[nodiscard]] Weights named(const Spec& input, const std::vector<size_t>& axes, std::optional<Border> border) const;

  std::string text_;
  bool normalise_ = false;
  Weights given_;
  double sample_rate_ = 0;
  std::vector<Length> sizes_;  // of a name: one for all axes, or one for each; none for the Laplacian
  bool box_ = false;
  double identity_ = 0;  // if not 0, the kernel is taken from this much of the identity
};

}  // namespace gpukit
