// MINRES: Lanczos vectors v, their preconditioned twins z, and directions w. Its own measure of the residual is in the
// preconditioner's norm, so the residual itself is carried along too.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

struct Lanczos {
  double norm = 0;  // of the newest v, as sqrt(<v, z>); 0 before the first
  double last_norm = 1;
  double diagonal = 0;
  double cosine = 1;
  double sine = 0;
  double last_cosine = 1;
  double last_sine = 0;
  double rest = 0;  // the residual, in that norm and with a sign
  double of_z = 0;  // the next direction, from z and the last two
  double of_last = 0;
  double of_earlier = 0;
  double step = 0;
  double of_v = 0;  // the residual's change

  GPUKIT_PORTABLE void rotate(double next_norm) {
    const double upper = cosine * diagonal - last_cosine * sine * norm;
    const double length = std::hypot(upper, next_norm);
    of_z = 1 / (norm * length);
    of_last = (sine * diagonal + last_cosine * cosine * norm) / length;
    of_earlier = last_sine * norm / length;
    last_cosine = cosine;
    last_sine = sine;
    cosine = upper / length;
    sine = next_norm / length;
    step = cosine * rest;
    of_v = step / length;
    rest *= -sine;
    last_norm = norm;
    norm = next_norm;
  }
};

// Follows q = A z.
template <class T>
struct MinresDiagonal : IterationPass<T, 2> {
  Lanczos* lanczos;
  const T* z;
  const T* q;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const { add_product(sums, z[i], q[i]); }
  GPUKIT_PORTABLE void finish(const double* sums) const { lanczos->diagonal = sums[0] / lanczos->norm / lanczos->norm; }
};

// The next v takes the place of the one before the last.
template <class T>
struct MinresNext : IterationPass<T, 0> {
  const Lanczos* lanczos;
  const T* q;
  const T* v;
  T* earlier;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const Lanczos& l = *lanczos;
    earlier[i] = (q[i] - v[i] * l.diagonal) * (1 / l.norm) - earlier[i] * (l.norm / l.last_norm);
  }
};

template <class T>
struct MinresNorm : IterationPass<T, 2> {
  Lanczos* lanczos;
  const T* v;
  const T* z;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const { add_product(sums, v[i], z[i]); }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    if (lanczos->norm == 0) {
      lanczos->norm = lanczos->rest = std::sqrt(sums[0]);
    } else {
      lanczos->rotate(std::sqrt(sums[0]));
    }
    if (!is_finite(lanczos->rest + lanczos->of_z)) this->scalars->status = SolverStatus::kBrokeDown;
  }
};

template <class T>
struct MinresUpdate : IterationPass<T, 1> {
  const Lanczos* lanczos;
  const T* z;
  const T* next_v;
  const T* w;
  T* earlier_w;
  T* x;
  T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const Lanczos& l = *lanczos;
    const T direction = z[i] * l.of_z - w[i] * l.of_last - earlier_w[i] * l.of_earlier;
    const T residual = r[i] * (l.sine * l.sine) - next_v[i] * l.of_v;
    x[i] += direction * l.step;
    earlier_w[i] = direction;
    r[i] = residual;
    sums[0] += squared_magnitude(residual);
  }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    this->scalars->residual = sums[0];
    this->scalars->end_iteration();
  }
};

}  // namespace gpukit
