#include "lib/algebra/sparse_factors.hpp"

#define EIGEN_MPL2_ONLY
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <algorithm>
#include <bit>

namespace gpukit {
namespace {

template <class T>
using Scalar = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
template <class T>
using Matrix = Eigen::SparseMatrix<Scalar<T>>;
template <class T>
using Vector = Eigen::Vector<Scalar<T>, Eigen::Dynamic>;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic>;

// With row and column i at places[i], if there are any. Stored zeros are left out.
template <class Value, class T, class Convert>
Eigen::SparseMatrix<Value> assemble(const SparseMatrix<T>& a, const std::vector<int>& places, const Convert& convert) {
  const auto place = [&](Index i) { return places.empty() ? static_cast<int>(i) : places[i]; };
  std::vector<Eigen::Triplet<Value>> entries;
  entries.reserve(a.offsets[a.rows]);
  for (Index row = 0; row < a.rows; ++row) {
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
      if (magnitude(a.values[k]) > 0) entries.emplace_back(place(row), place(a.columns[k]), convert(a.values[k]));
    }
  }
  Eigen::SparseMatrix<Value> matrix(a.rows, a.rows);
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

Permutation permutation_of(const std::vector<int>& places) {
  return Permutation(Eigen::Map<const Eigen::VectorXi>(places.data(), std::ssize(places)));
}

// `solve` works on the matrix with its rows and columns permuted so.
template <class T, class Solve>
Apply<T> permuted(const Permutation& rows, const Permutation& columns, const Solve& solve) {
  return [=](std::vector<T>& x, bool adjoint) {
    Eigen::Map<Vector<T>> values(reinterpret_cast<Scalar<T>*>(x.data()), std::ssize(x));
    const Vector<T> solution = solve(Vector<T>((adjoint ? columns : rows) * values), adjoint);
    values = (adjoint ? rows : columns).transpose() * solution;
  };
}

using Pattern = Eigen::SparseMatrix<float>;

Ordering::Pattern listed(const Pattern& a) {
  return {{a.outerIndexPtr(), a.outerIndexPtr() + a.cols() + 1}, {a.innerIndexPtr(), a.innerIndexPtr() + a.nonZeros()}};
}

// Linking each row's columns to its first gives the same factor as linking them all, which A'A does.
Pattern like_normal_equations(const Pattern& a) {
  Permutation order;
  Eigen::COLAMDOrdering<int>()(a, order);
  Pattern ordered = a * order.transpose();
  std::vector<int> firsts(a.rows(), -1);
  ordered.makeCompressed();
  for (int column = 0; column < a.cols(); ++column) {
    for (int k = ordered.outerIndexPtr()[column]; k < ordered.outerIndexPtr()[column + 1]; ++k) {
      int& row = ordered.innerIndexPtr()[k];
      if (firsts[row] < 0) firsts[row] = column;
      row = firsts[row];
    }
  }
  return ordered;
}

// Row i of the factor has an entry at every node on the paths up the elimination tree from the row's own entries.
bool factor_fits(const Ordering::Pattern& pattern, double most_flops, double most_entries, const Workers& workers) {
  const auto n = static_cast<int>(pattern.offsets.size()) - 1;
  std::vector<int> parents(n, -1);
  std::vector<int> visits(n, -1);
  std::vector<int> counts(n);
  double flops = 0;
  double entries = 0;
  for (int row = 0; row < n && flops <= most_flops && entries <= most_entries; ++row) {
    workers.check_cancelled();
    for (int k = pattern.offsets[row]; k < pattern.offsets[row + 1]; ++k) {
      for (int node = pattern.columns[k]; node < row && visits[node] != row; node = parents[node]) {
        if (parents[node] < 0) parents[node] = row;
        visits[node] = row;
        flops += 2.0 * ++counts[node];
        ++entries;
      }
    }
  }
  return flops <= most_flops && entries <= most_entries;
}

}  // namespace

template <class T>
Ordering order_for_factors(const SparseMatrix<T>& a) {
  const Pattern pattern = assemble<float>(a, {}, [](T) { return 1.0F; });
  Pattern identity(a.rows, a.rows);
  identity.setIdentity();
  const Pattern both =
      pattern + Pattern(pattern.transpose()) + identity;  // Eigen's AMD takes a row without a diagonal for dense
  Permutation inverse;
  Eigen::AMDOrdering<int>()(both, inverse);
  const Permutation order = inverse.inverse();
  Pattern ordered;
  ordered = both.twistedBy(order);
  const bool full_diagonal = (pattern.diagonal().array() != 0).all();
  Ordering ordering{{order.indices().begin(), order.indices().end()},
                    {listed(ordered)},
                    full_diagonal && 2 * (both.nonZeros() - a.rows) <= 3 * (pattern.nonZeros() - a.rows)};
  if (!ordering.suits_diagonal) ordering.patterns.push_back(listed(like_normal_equations(pattern)));
  return ordering;
}

bool factors_fit(const Ordering& ordering, double most_flops, double most_entries, const Workers& workers) {
  return std::ranges::any_of(ordering.patterns, [&](const Ordering::Pattern& pattern) {
    return factor_fits(pattern, most_flops, most_entries, workers);
  });
}

template <class T>
Apply<T> factorise(const SparseMatrix<T>& a, const Ordering& ordering, Pivoting pivoting) {
  const bool symmetric = pivoting != Pivoting::kPartial;
  Matrix<T> matrix = assemble<Scalar<T>>(a, symmetric ? ordering.places : std::vector<int>(),
                                         [](T value) { return std::bit_cast<Scalar<T>>(value); });
  Permutation rows = permutation_of(ordering.places);
  Permutation columns = rows;
  if (pivoting == Pivoting::kNone) {
    const auto factors =
        std::make_shared<Eigen::SimplicialLLT<Matrix<T>, Eigen::Upper, Eigen::NaturalOrdering<int>>>(matrix);
    if (factors->info() != Eigen::Success) return {};
    return permuted<T>(rows, columns,
                       [factors](const Vector<T>& b, bool /*adjoint*/) -> Vector<T> { return factors->solve(b); });
  }
  if (!symmetric) {
    rows.setIdentity();
    Eigen::COLAMDOrdering<int>()(matrix, columns);
    matrix = matrix * columns.transpose();
  }
  const auto factors = std::make_shared<Eigen::SparseLU<Matrix<T>, Eigen::NaturalOrdering<int>>>();
  factors->isSymmetric(symmetric);
  factors->setPivotThreshold(symmetric ? 0.001 : 1);
  factors->compute(matrix);
  // A lack of memory leaves info() unset.
  if (factors->lastErrorMessage().find("MEMORY") != std::string::npos) throw std::bad_alloc();
  if (!factors->lastErrorMessage().empty()) return {};
  return permuted<T>(rows, columns, [factors](const Vector<T>& b, bool adjoint) -> Vector<T> {
    if (adjoint) return factors->adjoint().solve(b);
    return factors->solve(b);
  });
}

template Ordering order_for_factors(const SparseMatrix<double>&);
template Ordering order_for_factors(const SparseMatrix<Complex<double>>&);
template Apply<double> factorise(const SparseMatrix<double>&, const Ordering&, Pivoting);
template Apply<Complex<double>> factorise(const SparseMatrix<Complex<double>>&, const Ordering&, Pivoting);

}  // namespace gpukit
