#include "lib/ops/eig/hermitian.hpp"

#include "kernels/cast/convert.hpp"
#include "lib/arrays/sparse_algebra.hpp"
#include "lib/core/error.hpp"

namespace gpukit {
namespace {

template <class Stored>
class MirrorTest {
 public:
  MirrorTest(Index order, double rounding, const std::string& name) : roots_(order), rounding_(rounding), name_(name) {}

  void measure_row(Index row, const Stored* values, Index count) {
    double largest = 0;
    for (Index i = 0; i < count; ++i) {
      const Wide value = convert<Wide>(values[i]);
      if (!is_finite(value)) refuse("{} has NaN or infinite values, and so no eigenvalues.", name_);
      largest = std::max(largest, magnitude(value));
    }
    roots_[row] = std::sqrt(largest);
  }

  [[nodiscard]] bool differs(MatrixEntry at, Stored own, Stored mirrored) const {
    return magnitude(convert<Wide>(own) - conjugate(convert<Wide>(mirrored))) >
           rounding_ * roots_[at.row] * roots_[at.column];
  }

 private:
  using Wide = std::conditional_t<kIsComplex<Stored>, Complex<double>, double>;

  std::vector<double> roots_;  // of each row's largest entry
  double rounding_;
  const std::string& name_;
};

template <class Stored>
std::optional<MatrixEntry> sparse_asymmetry(const SparseMatrix<Stored>& a, MirrorTest<Stored>& test) {
  for (Index row = 0; row < a.rows; ++row)
    test.measure_row(row, a.values + a.offsets[row], a.offsets[row + 1] - a.offsets[row]);
  for (Index row = 0; row < a.rows; ++row) {
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
      const MatrixEntry at{row, a.columns[k]};
      if (test.differs(at, a.values[k], a.entry(at.column, at.row))) return at;
    }
  }
  return std::nullopt;
}

template <class Stored>
std::optional<MatrixEntry> dense_asymmetry(const Stored* a, Index order, MirrorTest<Stored>& test) {
  constexpr Index kBand = 16;  // rows whose mirror images stay in the cache
  for (Index row = 0; row < order; ++row) test.measure_row(row, a + row * order, order);
  for (Index top = 0; top < order; top += kBand) {
    for (Index column = top; column < order; ++column) {
      for (Index row = top; row < std::min(top + kBand, column + 1); ++row) {
        if (test.differs({row, column}, a[row * order + column], a[column * order + row]))
          return MatrixEntry{row, column};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

double rounding_of_symmetry(DType dtype) { return is_floating(dtype) && !is_double(dtype) ? 1e-6 : 1e-12; }

std::optional<MatrixEntry> find_asymmetry(const Array& matrix, double rounding, const std::string& name) {
  const Index order = matrix.shape().back();
  return visit(matrix.dtype(), [&]<class Stored>(Stored) {
    MirrorTest<Stored> test(order, rounding, name);
    if (matrix.spec.sparse()) return sparse_asymmetry(view_of<Stored>(matrix), test);
    std::optional<MatrixEntry> found;
    // Every matrix is visited, since any may hold NaN.
    for (Index first = 0; first < matrix.spec.stored(); first += order * order) {
      const std::optional<MatrixEntry> own = dense_asymmetry(matrix.data<Stored>() + first, order, test);
      if (!found) found = own;
    }
    return found;
  });
}

void require_hermitian(const Array& matrix, double rounding, const std::string& name) {
  if (const std::optional<MatrixEntry> at = find_asymmetry(matrix, rounding, name)) {
    refuse(
        "{} is not {} at row {} and column {}, counting from 1, but B and --count need it to be. If the file holds one "
        "triangle, add --symmetric.",
        name, is_complex(matrix.dtype()) ? "Hermitian" : "symmetric", at->row + 1, at->column + 1);
  }
}

}  // namespace gpukit
