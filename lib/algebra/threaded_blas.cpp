#include "lib/algebra/threaded_blas.hpp"

#include <algorithm>
#include <cctype>

#include "kernels/common/number.hpp"
#include "lib/algebra/openblas.hpp"

namespace gpukit {
namespace {

thread_local ThreadedBlas* current_blas = nullptr;

// Fortran passes everything by address, and stores matrices by columns.
template <class T>
using Gemm = void(const char* a_form, const char* b_form, const int* m, const int* n, const int* k, const T* alpha,
                  const T* a, const int* a_pitch, const T* b, const int* b_pitch, const T* beta, T* c,
                  const int* c_pitch);
template <class T>
using Trsm = void(const char* side, const char* triangle, const char* form, const char* diagonal, const int* m,
                  const int* n, const T* alpha, const T* a, const int* a_pitch, T* b, const int* b_pitch);

template <class T>
constexpr double kFlopsPerTerm = kIsComplex<T> ? 8 : 2;

// An even cut of `total` into about as many parts as `size` asks for.
int even_part(int total, int size) {
  return static_cast<int>(divide_up(divide_up(total, std::max<Index>(1, (total + size / 2) / size)), 16) * 16);
}

template <class T>
void shared_gemm(const char* a_form, const char* b_form, const int* m, const int* n, const int* k, const T* alpha,
                 const T* a, const int* a_pitch, const T* b, const int* b_pitch, const T* beta, T* c,
                 const int* c_pitch) {
  static auto* const kGemm = reinterpret_cast<Gemm<T>*>(openblas().find(kIsComplex<T> ? "zgemm_" : "dgemm_"));
  if (current_blas == nullptr || *m <= 0 || *n <= 0)
    return kGemm(a_form, b_form, m, n, k, alpha, a, a_pitch, b, b_pitch, beta, c, c_pitch);
  const double flops = kFlopsPerTerm<T> * *m * *n * *k;
  constexpr double kWorthSharing = 4e6;
  const int side = flops < kWorthSharing ? INT32_MAX / 2 : Index{*m} * *n > Index{2048} * 2048 ? 512 : 256;
  const int rows = even_part(*m, side);
  const int columns = even_part(*n, side);
  const Index down = divide_up(*m, rows);
  current_blas->share(down * divide_up(*n, columns), flops, [&](Index tile) {
    const Index row = tile % down * rows;
    const Index column = tile / down * columns;
    const int height = std::min(rows, *m - static_cast<int>(row));
    const int width = std::min(columns, *n - static_cast<int>(column));
    kGemm(a_form, b_form, &height, &width, k, alpha, a + row * (std::toupper(*a_form) == 'N' ? 1 : *a_pitch), a_pitch,
          b + column * (std::toupper(*b_form) == 'N' ? *b_pitch : 1), b_pitch, beta, c + column * *c_pitch + row,
          c_pitch);
  });
}

// With the triangle on the left, B's columns are solved independently; with it on the right, B's rows.
template <class T>
void shared_trsm(const char* side, const char* triangle, const char* form, const char* diagonal, const int* m,
                 const int* n, const T* alpha, const T* a, const int* a_pitch, T* b, const int* b_pitch) {
  static auto* const kTrsm = reinterpret_cast<Trsm<T>*>(openblas().find(kIsComplex<T> ? "ztrsm_" : "dtrsm_"));
  if (current_blas == nullptr || *m <= 0 || *n <= 0)
    return kTrsm(side, triangle, form, diagonal, m, n, alpha, a, a_pitch, b, b_pitch);
  const bool left = std::toupper(*side) == 'L';
  const int lines = left ? *n : *m;
  const int order = left ? *m : *n;
  const int part = even_part(lines, order < 64 ? 1024 : 192);
  current_blas->share(divide_up(lines, part), kFlopsPerTerm<T> / 2 * order * order * lines, [&](Index tile) {
    const int count = std::min(part, lines - static_cast<int>(tile) * part);
    kTrsm(side, triangle, form, diagonal, left ? m : &count, left ? &count : n, alpha, a, a_pitch,
          b + tile * part * (left ? *b_pitch : 1), b_pitch);
  });
}

}  // namespace

ThreadedBlas::ThreadedBlas(const Workers& workers, std::function<void(double)> on_work)
    : workers_(workers), on_work_(std::move(on_work)) {
  current_blas = this;
}

ThreadedBlas::~ThreadedBlas() { current_blas = nullptr; }

void ThreadedBlas::share(Index count, double flops, const std::function<void(Index)>& tile) noexcept {
  if (failure_) return;
  current_blas = nullptr;  // for whatever OpenBLAS itself calls by these names
  try {
    for_blas_ranges(workers_, count, 1, [&](Index number, Index /*end*/) { tile(number); });
    flops_ += flops;
    if (on_work_ && count > 1) on_work_(flops_);
  } catch (...) {
    failure_ = std::current_exception();
  }
  current_blas = this;
}

void ThreadedBlas::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace gpukit

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): T is a type, and the names are BLAS's
#define GPUKIT_EXPORT_BLAS(T, gemm, trsm)                                                                             \
  extern "C" void gemm(const char* a_form, const char* b_form, const int* m, const int* n, const int* k,              \
                       const T* alpha, const T* a, const int* a_pitch, const T* b, const int* b_pitch, const T* beta, \
                       T* c, const int* c_pitch) {                                                                    \
    gpukit::shared_gemm(a_form, b_form, m, n, k, alpha, a, a_pitch, b, b_pitch, beta, c, c_pitch);                    \
  }                                                                                                                   \
  extern "C" void trsm(const char* side, const char* triangle, const char* form, const char* diagonal, const int* m,  \
                       const int* n, const T* alpha, const T* a, const int* a_pitch, T* b, const int* b_pitch) {      \
    gpukit::shared_trsm(side, triangle, form, diagonal, m, n, alpha, a, a_pitch, b, b_pitch);                         \
  }

GPUKIT_EXPORT_BLAS(double, dgemm_, dtrsm_)
GPUKIT_EXPORT_BLAS(gpukit::Complex<double>, zgemm_, ztrsm_)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
