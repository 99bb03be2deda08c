// Runs passes and products on whichever back end was chosen. The solvers know no other difference between them.
#pragma once

#include <array>

#include "kernels/sparse_solve/system_passes.hpp"
#include "lib/arrays/sparse_algebra.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/balanced_product.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

template <class T>
class Machine {
 public:
  Machine(const Array& matrix, Backend backend, const Workspace& workspace)
      : workspace_(workspace),
        matrix_(view_of<T>(matrix)),
        entries_(matrix.spec.stored()),
        results_(workspace.scratch<double>(kMostSums)) {
    if (workspace.card != nullptr) {
      reduction_ = workspace.scratch<Reduction>(1);
      workspace.zero(reduction_.get(), sizeof(Reduction));
    }
    run(LongestRow<T>{{results()}, matrix_.offsets});
    longest_row_ = static_cast<Index>(read_results()[0]);
    if constexpr (kWithCuda) {
      constexpr Index kLongestFusedRow = 64;
      if (backend == Backend::kLibrary && entries_ > 0) {
        separate_product_ = cuda::plan_sparse_product(matrix, workspace);
      } else if (reduction_ && longest_row_ > kLongestFusedRow) {
        separate_product_ = cuda::plan_balanced_product(matrix_, entries_, workspace);
      }
    }
  }

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const SparseMatrix<T>& matrix() const { return matrix_; }
  [[nodiscard]] Index rows() const { return matrix_.rows; }
  [[nodiscard]] Index entries() const { return entries_; }
  [[nodiscard]] Index longest_row() const { return longest_row_; }
  [[nodiscard]] std::shared_ptr<T> vectors(Index count) const { return workspace_.scratch<T>(count * rows()); }

  // Where a MeasuringPass leaves its results, and a copy of the last ones, which waits for them.
  [[nodiscard]] double* results() const { return results_.get(); }
  template <size_t kCount = 1>
  [[nodiscard]] std::array<double, kCount> read_results() const {
    std::array<double, kCount> values{};
    workspace_.get(values.data(), results(), sizeof values);
    return values;
  }

  template <class Pass>
  void run(const Pass& pass) const {
    run(pass, rows());
  }

  template <class Pass>
  void run(const Pass& pass, Index count) const {
    if constexpr (kWithCuda) {
      if (reduction_) return launch_pass(count, pass, reduction_.get(), workspace_.stream->handle());
    }
    run_on_cpu(pass, count, [](Index) {});
  }

  // y = A x, and then the pass.
  template <class Pass>
  void multiply(const T* x, T* y, const Pass& pass) const {
    if (separate_product_) {
      separate_product_(x, y);
      return run(pass);
    }
    if constexpr (kWithCuda) {
      if (reduction_) return launch_product(matrix_, x, y, pass, reduction_.get(), workspace_.stream->handle());
    }
    run_on_cpu(pass, rows(), [a = matrix_, x, y](Index row) {
      T sum{};
      for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) sum += a.values[k] * x[a.columns[k]];
      y[row] = sum;
    });
  }

 private:
  template <class Pass, class Before>
  void run_on_cpu(const Pass& pass, Index count, const Before& before) const {
    constexpr Index kRowsPerTask = 8192;
    using Sums = std::array<double, kMostSums>;
    if (pass.skipped()) return;
    std::vector<Sums> parts(static_cast<size_t>(divide_up(count, kRowsPerTask)));
    workspace_.workers.for_ranges(count, kRowsPerTask, [&](Index begin, Index end) {
      Sums sums{};
      for (Index i = begin; i < end; ++i) {
        before(i);
        pass(i, sums.data());
      }
      parts[begin / kRowsPerTask] = sums;
    });
    Sums total{};
    for (const Sums& part : parts) {
      for (int s = 0; s < Pass::kSums; ++s) total.at(s) = Pass::combine(total.at(s), part.at(s));
    }
    pass.finish(total.data());
  }

  Workspace workspace_;
  SparseMatrix<T> matrix_;
  Index entries_;
  Index longest_row_ = 0;
  std::shared_ptr<double> results_;
  std::shared_ptr<Reduction> reduction_;  // on a GPU only
  cuda::SparseProduct separate_product_;
};

}  // namespace gpukit
