// Solving by a factorisation, on the host but for the dense one.
#pragma once

#include "lib/algebra/sparse_factors.hpp"
#include "lib/ops/sparse_solve/machine.hpp"
#include "lib/ops/sparse_solve/strategy.hpp"

namespace gpukit {

template <class T>
class Direct {
 public:
  Direct(const Machine<T>& machine, const MatrixTraits& traits);

  // False if the candidate would cost more than it may, or the same has been tried.
  bool affordable(const Candidate& candidate);

  [[nodiscard]] bool tried() const { return tried_sparse_; }

  struct Solution {
    std::vector<T> x;  // empty if a pivot was zero
    std::string_view factorisation;
    Sensitivity sensitivity;
  };

  // Factorises, unless the last call did, and refines. Only a new factorisation is judged for its sensitivity.
  Solution solve(const Candidate& candidate, const std::vector<T>& b);

 private:
  [[nodiscard]] SparseMatrix<T> matrix(const std::vector<T>& values) const {
    return {traits_.rows, offsets_.data(), columns_.data(), values.data()};
  }
  void equilibrate();
  [[nodiscard]] Apply<T> factorise_densely() const;
  void apply_inverse(std::vector<T>& x, bool adjoint) const;
  double refine(const std::vector<T>& b, std::vector<T>& x) const;
  [[nodiscard]] Sensitivity judge(const std::vector<T>& x) const;

  const Machine<T>& machine_;
  const MatrixTraits& traits_;
  std::vector<Index> offsets_;
  std::vector<std::int32_t> columns_;
  std::vector<T> values_;
  std::vector<T> scaled_;
  std::vector<double> row_scales_;
  std::vector<double> column_scales_;
  std::optional<Ordering> ordering_;
  bool tried_sparse_ = false;
  const Candidate* factorised_ = nullptr;
  Apply<T> inverse_;  // of the scaled matrix
  Solution last_;
};

}  // namespace gpukit
