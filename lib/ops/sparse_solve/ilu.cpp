// ILU(0) in the matrix's own order. The CPU goes row by row; a GPU takes rows of equal depth together.
#include <numeric>

#include "kernels/sparse_solve/sweeps.hpp"
#include "lib/ops/sparse_solve/preconditioner.hpp"

namespace gpukit {
namespace {

template <class T>
class Ilu {
 public:
  explicit Ilu(const Machine<T>& machine)
      : place_(machine.workspace()),
        factors_(machine.matrix()),
        values_(place_.scratch<T>(machine.entries())),
        pivots_(machine.vectors(1)) {
    if (place_.card != nullptr) {
      done_ = place_.scratch<int>(factors_.rows + 1);
      for (const bool downwards : {false, true}) orders_.at(downwards) = order_by_depth(downwards);
    }
    machine.run(Weigh<T>{{}, nullptr, factors_.values, values_.get()}, machine.entries());
    sweep(true, Eliminate<T>{factors_, values_.get(), pivots_.get()});
    factors_.values = values_.get();
  }

  void apply(const T* in, T* out) const {
    sweep(true, Substitute<T>{factors_, nullptr, in, out});
    sweep(false, Substitute<T>{factors_, pivots_.get(), out, out});
  }

 private:
  template <class Function>
  void sweep(bool downwards, const Function& function) const {
    if constexpr (kWithCuda) {
      if (done_)
        return launch_sweep(
            {factors_.rows, factors_.offsets, factors_.columns, downwards, orders_.at(downwards).get(), done_.get()},
            function, place_.stream->handle());
    }
    for (Index i = 0; i < factors_.rows; ++i) function(downwards ? i : factors_.rows - 1 - i);
  }

  [[nodiscard]] std::shared_ptr<std::int32_t> order_by_depth(bool downwards) const {
    const auto found = place_.scratch<std::int32_t>(factors_.rows);
    sweep(downwards, FindDepth<T>{factors_, downwards, found.get()});
    const std::vector<std::int32_t> depths = place_.fetch(found.get(), factors_.rows);
    std::vector<std::int32_t> next(std::ranges::max(depths) + 2);
    for (const std::int32_t depth : depths) ++next[depth + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::vector<std::int32_t> order(depths.size());
    for (std::int32_t row = 0; row < factors_.rows; ++row) order[next[depths[row]]++] = row;
    return place_.constants(order);
  }

  Workspace place_;
  SparseMatrix<T> factors_;
  std::shared_ptr<T> values_;
  std::shared_ptr<T> pivots_;
  std::shared_ptr<int> done_;  // these two on a GPU only
  std::array<std::shared_ptr<std::int32_t>, 2> orders_;
};

}  // namespace

template <class T>
Preconditioner<T> make_ilu(const Machine<T>& machine) {
  return {[ilu = std::make_shared<Ilu<T>>(machine)](const T* in, T* out) { ilu->apply(in, out); }};
}

template Preconditioner<double> make_ilu(const Machine<double>&);
template Preconditioner<Complex<double>> make_ilu(const Machine<Complex<double>>&);

}  // namespace gpukit
