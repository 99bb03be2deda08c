// The passes of a multigrid cycle. On each level, b is the right-hand side, w the smoother's weights, and t the iterate
// until the last smoothing gives x. A first smoothing from zero is only t = w b, so whoever makes b does that too.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

// Follows x = A t. Sums each group's residuals.
template <class T>
struct Restrict : PlainPass {
  const std::int32_t* members;
  Index width;
  const T* b;
  const T* product;
  const T* coarse_w;
  T* coarse_b;
  T* coarse_t;

  GPUKIT_PORTABLE void operator()(Index group, double* /*sums*/) const {
    T sum{};
    for (Index i = group * width; i < (group + 1) * width; ++i) {
      if (members[i] >= 0) sum += b[members[i]] - product[members[i]];
    }
    coarse_b[group] = sum;
    coarse_t[group] = coarse_w[group] * sum;
  }
};

// Follows t = A x, and sets a level up for its second visit.
template <class T>
struct Revisit : PlainPass {
  double boost;
  const T* w;
  T* b;
  T* t;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T rest = b[i] - t[i] * boost;
    t[i] = w[i] * rest;
    b[i] = rest;
  }
};

template <class T>
struct Prolong : PlainPass {
  const std::int32_t* groups;
  double boost;
  const T* first;
  const T* second;  // null after a single visit
  T* t;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const std::int32_t group = groups[i];
    if (group >= 0) t[i] += (second != nullptr ? first[group] + second[group] : first[group]) * boost;
  }
};

// Follows x = A t.
template <class T>
struct Smooth : PlainPass {
  const T* w;
  const T* b;
  const T* t;
  T* x;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const { x[i] = t[i] + w[i] * (b[i] - x[i]); }
};

template <class T>
struct ApplyInverse : PlainPass {
  const T* inverse;  // by columns
  Index rows;
  const T* b;
  T* x;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    T sum{};
    for (Index j = 0; j < rows; ++j) sum += inverse[j * rows + i] * b[j];
    x[i] = sum;
  }
};

}  // namespace gpukit
