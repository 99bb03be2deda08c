// The passes of GMRES, preconditioned on the right.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

// GMRES's small least-squares problem, kept triangular by Givens rotations.
template <class T>
struct Arnoldi {
  static constexpr int kRestart = 50;

  int columns;
  double norm;                  // of the newest basis vector, before it is scaled
  T h[kRestart][kRestart + 1];  // by column
  T cosine[kRestart];
  T sine[kRestart];
  T g[kRestart + 1];

  GPUKIT_PORTABLE void start(double residual_norm) {
    columns = 0;
    norm = residual_norm;
    g[0] = make_number<T>(residual_norm);
  }

  // Takes in the column just filled, whose last entry is `norm`. False if it adds nothing.
  GPUKIT_PORTABLE bool append() {
    const int j = columns;
    T* const column = h[j];
    for (int i = 0; i < j; ++i) {
      const T upper = conjugate(cosine[i]) * column[i] + sine[i] * column[i + 1];
      column[i + 1] = cosine[i] * column[i + 1] - sine[i] * column[i];
      column[i] = upper;
    }
    const double length = std::hypot(magnitude(column[j]), norm);
    if (!is_finite(length) || !is_finite(1 / length)) return false;
    cosine[j] = column[j] * (1 / length);
    sine[j] = make_number<T>(norm / length);
    column[j] = make_number<T>(length);
    g[j + 1] = T{} - sine[j] * g[j];
    g[j] = conjugate(cosine[j]) * g[j];
    ++columns;
    return true;
  }

  // Leaves the basis vectors' coefficients in g.
  GPUKIT_PORTABLE void solve() {
    for (int j = columns - 1; j >= 0; --j) {
      g[j] = g[j] / h[j][j];
      for (int i = 0; i < j; ++i) g[i] -= h[j][i] * g[j];
    }
  }
};

// Scales the newest basis vector.
template <class T>
struct GmresNormalise : IterationPass<T, 0> {
  const Arnoldi<T>* arnoldi;
  const T* from;
  T* v;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T value = from[i] * (1 / arnoldi->norm);
    v[i] = value;
  }
};

// Modified Gram-Schmidt. Removes basis vector `next` - 1 from w, and measures w against vector `next`.
// w is itself vector `column` + 1, so the last of these passes measures its norm.
template <class T>
struct GmresOrthogonalise : IterationPass<T, 2> {
  Arnoldi<T>* arnoldi;
  T* basis;
  Index stride;
  int column;
  int next;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    T* const w = basis + (column + 1) * stride;
    const T other = basis[next * stride + i];
    T value = w[i];
    if (next > 0) w[i] = value -= arnoldi->h[column][next - 1] * basis[(next - 1) * stride + i];
    add_product(sums, next > column ? value : other, value);
  }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    if (next <= column) {
      arnoldi->h[column][next] = product_from<T>(sums);
      return;
    }
    arnoldi->norm = std::sqrt(sums[0]);
    this->scalars->residual = arnoldi->append() ? squared_magnitude(arnoldi->g[column + 1]) : HUGE_VAL;
    this->scalars->end_iteration();
  }
};

// The scalar work that opens a cycle, and that which closes it. Run it on no rows.
template <class T>
struct GmresTurn : MeasuringPass<0, false> {
  Arnoldi<T>* arnoldi;
  double starting_norm;  // 0 to close

  GPUKIT_PORTABLE void operator()(Index /*i*/, double* /*sums*/) const {}
  GPUKIT_PORTABLE void finish(const double* /*sums*/) const {
    if (starting_norm > 0) {
      arnoldi->start(starting_norm);
    } else {
      arnoldi->solve();
    }
  }
};

template <class T>
struct GmresCombine : MeasuringPass<0, false> {
  const Arnoldi<T>* arnoldi;
  const T* basis;
  Index stride;
  T* out;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    T sum{};
    for (int j = 0; j < arnoldi->columns; ++j) sum += arnoldi->g[j] * basis[j * stride + i];
    out[i] = sum;
  }
};

}  // namespace gpukit
