#define EIGEN_MPL2_ONLY
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <algorithm>
#include <bit>

#include "lib/algebra/sparse_factors.hpp"

namespace gpukit {
namespace {

template <class T>
using Scalar = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
template <class T>
using Matrix = Eigen::SparseMatrix<Scalar<T>>;
template <class T>
using Vector = Eigen::Vector<Scalar<T>, Eigen::Dynamic>;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic>;

struct Ordering {
  // The columns of each row of a symmetric matrix, whose Cholesky factor tells what a factorisation costs.
  struct Pattern {
    std::vector<int> offsets;
    std::vector<int> columns;
  };
  std::vector<int> places;  // of rows and columns alike, to keep the factors of A + A' sparse
  // A + A' in that order; and unless the diagonal suits, one that fills as A'A does, which no choice of pivots exceeds.
  std::vector<Pattern> patterns;
  // The diagonal is full and the pattern mostly symmetric, so pivots may well stay on the diagonal.
  bool suits_diagonal = false;
};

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
Forecast count_factor(const Ordering::Pattern& pattern, double entry_bytes, const Forecast& limits,
                      const Workers& workers) {
  constexpr double kMostEntries = 4e8;  // Eigen counts in 32 bits, and leaves room to grow
  const auto n = static_cast<int>(pattern.offsets.size()) - 1;
  std::vector<int> parents(n, -1);
  std::vector<int> visits(n, -1);
  std::vector<int> counts(n);
  double flops = 0;
  double entries = 0;
  for (int row = 0; row < n && flops <= limits.flops && entries * entry_bytes <= limits.bytes; ++row) {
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
  return {flops, entries > kMostEntries ? HUGE_VAL : entries * entry_bytes};
}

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

template <class T>
Apply<T> factorise_in_order(const SparseMatrix<T>& a, const Ordering& ordering, Pivoting pivoting) {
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

template <class T>
class SmallFactoriser final : public SparseFactoriser<T> {
 public:
  SmallFactoriser(const SparseMatrix<T>& a, Symmetry symmetry, const Workers& workers)
      : a_(a), symmetry_(symmetry), workers_(workers), ordering_(order_for_factors(a)) {}

  // By the most favourable pattern.
  Forecast forecast(const Forecast& limits) override {
    constexpr double kEntryBytes = 6 * (sizeof(T) + sizeof(int));  // in both factors, with room to grow
    Forecast best;
    for (const Ordering::Pattern& pattern : ordering_.patterns) {
      best = count_factor(pattern, kEntryBytes, limits, workers_);
      if (best.flops <= limits.flops && best.bytes <= limits.bytes) break;
    }
    return best;
  }

  [[nodiscard]] bool suits(Pivoting pivoting) const override {
    return pivoting == Pivoting::kPartial ||
           (ordering_.suits_diagonal && (pivoting != Pivoting::kNone || symmetry_ == Symmetry::kHermitian));
  }

  SparseFactors<T> factorise(Pivoting pivoting) override {
    return {factorise_in_order(a_, ordering_, pivoting), pivoting == Pivoting::kNone ? "sparse Cholesky" : "sparse LU"};
  }

 private:
  SparseMatrix<T> a_;
  Symmetry symmetry_;
  Workers workers_;
  Ordering ordering_;
};

}  // namespace

template <class T>
std::unique_ptr<SparseFactoriser<T>> make_small_factoriser(const SparseMatrix<T>& a, Symmetry symmetry,
                                                           const Workspace& host) {
  return std::make_unique<SmallFactoriser<T>>(a, symmetry, host.workers);
}

template std::unique_ptr<SparseFactoriser<double>> make_small_factoriser(const SparseMatrix<double>&, Symmetry,
                                                                         const Workspace&);
template std::unique_ptr<SparseFactoriser<Complex<double>>> make_small_factoriser(const SparseMatrix<Complex<double>>&,
                                                                                  Symmetry, const Workspace&);

}  // namespace gpukit
