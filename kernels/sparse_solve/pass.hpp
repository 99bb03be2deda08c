// The two primitives over which every solver is written: a pass over the vectors, and a sparse product followed by one.
//
// A pass is a struct with
//   kSums                  how many doubles it reduces over the rows,
//   operator()(i, sums)    its work on row i,
//   finish(sums)           the scalar work that follows, done once.
// The scalars live beside the vectors, so on a GPU whole iterations are enqueued without waiting for any of them.
// Once the solver has stopped, the passes still in the queue do nothing.
#pragma once

#include "kernels/sparse/matrix.hpp"

namespace gpukit {

enum class SolverStatus : int { kRunning, kConverged, kBrokeDown, kExhausted };  // NOLINT(performance-enum-size)

template <class T>
struct Scalars {
  static constexpr Index kRecent = 16;
  SolverStatus status = SolverStatus::kRunning;
  Index iterations = 0;
  Index limit = 0;
  double target = 0;    // of the squared residual norm...
  double hopeless = 0;  // ...and the value that means divergence
  double residual = 0;  // squared, by the recurrence
  T rho{};
  T alpha{};
  T beta{};
  T omega{};
  double recent[kRecent] = {};  // residuals, as a ring

  GPUKIT_PORTABLE void end_iteration() {
    recent[iterations++ % kRecent] = residual;
    if (residual <= target) {
      status = SolverStatus::kConverged;
    } else if (!is_finite(residual) || residual > hopeless || !is_finite(beta)) {
      status = SolverStatus::kBrokeDown;
    } else if (iterations >= limit) {
      status = SolverStatus::kExhausted;
    }
  }

  GPUKIT_PORTABLE void set_alpha(T denominator) {
    alpha = rho / denominator;
    if (!is_finite(alpha)) status = SolverStatus::kBrokeDown;
  }
};

constexpr int kMostSums = 10;

// A pass within an iteration.
template <class T, int kCount>
struct IterationPass {
  static constexpr int kSums = kCount;
  Scalars<T>* scalars;

  [[nodiscard]] GPUKIT_PORTABLE bool skipped() const { return scalars->status != SolverStatus::kRunning; }
  GPUKIT_PORTABLE static double combine(double a, double b) { return a + b; }
  GPUKIT_PORTABLE void finish(const double* /*sums*/) const {}
};

// A pass that only changes vectors.
struct PlainPass {
  static constexpr int kSums = 0;

  [[nodiscard]] GPUKIT_PORTABLE static bool skipped() { return false; }
  GPUKIT_PORTABLE static double combine(double a, double /*b*/) { return a; }
  GPUKIT_PORTABLE void finish(const double* /*sums*/) const {}
};

// A pass whose sums, or largest values, go to the host.
template <int kCount, bool kLargest>
struct MeasuringPass {
  static constexpr int kSums = kCount;
  double* results;

  [[nodiscard]] GPUKIT_PORTABLE static bool skipped() { return false; }
  GPUKIT_PORTABLE static double combine(double a, double b) { return kLargest ? larger(a, b) : a + b; }
  GPUKIT_PORTABLE void finish(const double* sums) const {
    for (int i = 0; i < kCount; ++i) results[i] = sums[i];
  }
};

// An inner product takes two sums.
template <class T>
GPUKIT_PORTABLE void add_product(double* sums, T conjugated, T other) {
  const T product = conjugate(conjugated) * other;
  sums[0] += real_part(product);
  if constexpr (kIsComplex<T>) sums[1] += product.im;
}

template <class T>
GPUKIT_PORTABLE T product_from(const double* sums) {
  return make_number<T>(sums[0], sums[1]);
}

// Device memory in which blocks leave their sums. `arrived` starts at zero, and every launch leaves it so.
struct Reduction {
  static constexpr int kMostBlocks = 2048;
  double sums[kMostSums][kMostBlocks];
  unsigned arrived;
};

template <class Pass>
void launch_pass(Index rows, const Pass& pass, Reduction* reduction, StreamHandle stream);

// y = matrix * x. The pass follows row by row, and may read y[i] in row i.
template <class T, class Pass>
void launch_product(const SparseMatrix<T>& matrix, const T* x, T* y, const Pass& pass, Reduction* reduction,
                    StreamHandle stream);

}  // namespace gpukit
