// The passes of CG, BiCGStab and GMRES. `m` is the inverse of the diagonal preconditioner throughout.
// Each pass loads all that it needs before its first store, so that its loads are in flight together.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

// Follows a product that gave `product`: alpha = rho / <other, product>.
template <class T>
struct StepLength : IterationPass<T, 2> {
  const T* other;
  const T* product;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const { add_product(sums, other[i], product[i]); }
  GPUKIT_PORTABLE void finish(const double* sums) const { this->scalars->set_alpha(product_from<T>(sums)); }
};

template <class T>
struct CgStart : IterationPass<T, 2> {
  const T* m;
  const T* r;
  T* p;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T z = m[i] * r[i];
    add_product(sums, r[i], z);
    p[i] = z;
  }
  GPUKIT_PORTABLE void finish(const double* sums) const { this->scalars->rho = product_from<T>(sums); }
};

template <class T>
struct CgResidual : IterationPass<T, 3> {
  const T* m;
  const T* q;
  T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T value = r[i] - this->scalars->alpha * q[i];
    add_product(sums, value, m[i] * value);
    sums[2] += squared_magnitude(value);
    r[i] = value;
  }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    Scalars<T>& s = *this->scalars;
    s.beta = product_from<T>(sums) / s.rho;
    s.rho = product_from<T>(sums);
    s.residual = sums[2];
  }
};

// x moves here, not with the residual, because p is being read anyway.
template <class T>
struct CgDirection : IterationPass<T, 0> {
  const T* m;
  const T* r;
  T* p;
  T* x;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T moved = x[i] + this->scalars->alpha * p[i];
    p[i] = m[i] * r[i] + this->scalars->beta * p[i];
    x[i] = moved;
  }
  GPUKIT_PORTABLE void finish(const double* /*sums*/) const { this->scalars->end_iteration(); }
};

// BiCGStab, preconditioned on the right, so that r is the residual of the system itself.
template <class T>
struct BicgStart : IterationPass<T, 1> {
  const T* m;
  const T* r;
  T* shadow;
  T* p;
  T* y;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T value = r[i];
    y[i] = m[i] * value;
    shadow[i] = p[i] = value;
    sums[0] += squared_magnitude(value);
  }
  GPUKIT_PORTABLE void finish(const double* sums) const { this->scalars->rho = make_number<T>(sums[0]); }
};

template <class T>
struct BicgHalfStep : IterationPass<T, 0> {
  const T* m;
  const T* v;
  T* r;
  T* z;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T value = r[i] - this->scalars->alpha * v[i];
    z[i] = m[i] * value;
    r[i] = value;
  }
};

// Follows t = A z.
template <class T>
struct BicgOmega : IterationPass<T, 3> {
  const T* t;
  const T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    add_product(sums, t[i], r[i]);
    sums[2] += squared_magnitude(t[i]);
  }
  // t is zero when the half step has already solved the system.
  GPUKIT_PORTABLE void finish(const double* sums) const {
    this->scalars->omega = sums[2] > 0 ? product_from<T>(sums) / make_number<T>(sums[2]) : T{};
  }
};

template <class T>
struct BicgUpdate : IterationPass<T, 3> {
  const T* y;
  const T* z;
  const T* t;
  const T* shadow;
  T* x;
  T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T omega = this->scalars->omega;
    const T value = r[i] - omega * t[i];
    add_product(sums, shadow[i], value);
    sums[2] += squared_magnitude(value);
    x[i] += this->scalars->alpha * y[i] + omega * z[i];
    r[i] = value;
  }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    Scalars<T>& s = *this->scalars;
    s.beta = product_from<T>(sums) / s.rho * (s.alpha / s.omega);
    s.rho = product_from<T>(sums);
    s.residual = sums[2];
    s.end_iteration();
  }
};

template <class T>
struct BicgDirection : IterationPass<T, 0> {
  const T* m;
  const T* r;
  const T* v;
  T* p;
  T* y;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T value = r[i] + this->scalars->beta * (p[i] - this->scalars->omega * v[i]);
    y[i] = m[i] * value;
    p[i] = value;
  }
};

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

// Scales the newest basis vector, and preconditions it for the next product.
template <class T>
struct GmresNormalise : IterationPass<T, 0> {
  const Arnoldi<T>* arnoldi;
  const T* m;
  const T* from;
  T* v;
  T* z;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T value = from[i] * (1 / arnoldi->norm);
    z[i] = m[i] * value;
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
struct GmresUpdate : MeasuringPass<0, false> {
  const Arnoldi<T>* arnoldi;
  const T* m;
  const T* basis;
  Index stride;
  T* x;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    T sum{};
    for (int j = 0; j < arnoldi->columns; ++j) sum += arnoldi->g[j] * basis[j * stride + i];
    x[i] += m[i] * sum;
  }
};

}  // namespace gpukit
