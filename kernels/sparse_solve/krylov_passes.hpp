// The passes of CG and BiCGStab. `m` is a diagonal preconditioner, which they apply on the way, or null for another.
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

// CG's three passes for a preconditioner that has made z from r by itself.
template <class T>
struct CgProjection : IterationPass<T, 2> {
  const T* r;
  const T* z;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const { add_product(sums, r[i], z[i]); }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    Scalars<T>& s = *this->scalars;
    s.beta = magnitude(s.rho) > 0 ? product_from<T>(sums) / s.rho : T{};
    s.rho = product_from<T>(sums);
  }
};

template <class T>
struct CgTurn : IterationPass<T, 0> {
  const T* z;
  T* p;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const { p[i] = z[i] + this->scalars->beta * p[i]; }
};

template <class T>
struct CgStep : IterationPass<T, 1> {
  const T* p;
  const T* q;
  T* x;
  T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T value = r[i] - this->scalars->alpha * q[i];
    x[i] += this->scalars->alpha * p[i];
    r[i] = value;
    sums[0] += squared_magnitude(value);
  }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    this->scalars->residual = sums[0];
    this->scalars->end_iteration();
  }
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
    if (m != nullptr) y[i] = m[i] * value;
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
    if (m != nullptr) z[i] = m[i] * value;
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
    if (m != nullptr) y[i] = m[i] * value;
    p[i] = value;
  }
};

}  // namespace gpukit
