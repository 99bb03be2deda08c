#pragma once

#include "kernels/matmul/product.hpp"
#include "lib/core/operation.hpp"

namespace gpukit {

// NumPy's `@`: a vector is a matrix of one row (A) or one column (B), and leading axes broadcast.
class MatmulProblem final : public Problem {
 public:
  MatmulProblem(const Request& request, bool transpose_a, bool transpose_b);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> cuttable_axes() const override;
  [[nodiscard]] Piece piece(const Box& box) const override;

 private:
  // The work as batches whose matrices lie at even strides. Broadcasting may need several.
  [[nodiscard]] std::vector<Product> products(const Run& run) const;

  Product one_;    // a single product, without its pointers
  Shape batch_;    // the result's leading axes...
  Shape a_batch_;  // ...and the operands', padded with ones to the same rank
  Shape b_batch_;
};

// Integer products are exact, and throw where an element does not fit in 64 bits.
void multiply_directly(const Product& product, const Workers& workers);
void multiply_with_openblas(const Product& product, const Workers& workers);

}  // namespace gpukit
