// Every block multiplies one run of entries into shared memory, so the work is even and the reads coalesce whatever the
// rows' lengths. A thread then sums a short row, and a warp a long one. The pieces of a row that spans runs are added
// afterwards in a fixed order, so the bits are the same on every run. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/sparse/matrix.hpp"

namespace gpukit {
namespace {

constexpr int kWarpSize = 32;
constexpr unsigned kAllLanes = ~0U;
constexpr int kLongRow = 32;  // entries; a longer row is summed by a whole warp

template <class T>
__device__ T sum_of_warp(T value) {
  for (int lanes = kWarpSize / 2; lanes > 0; lanes /= 2) {
    value += make_number<T>(__shfl_xor_sync(kAllLanes, real_part(value), lanes),
                            kIsComplex<T> ? __shfl_xor_sync(kAllLanes, imaginary_part(value), lanes) : 0);
  }
  return value;
}

// The matrix and y are touched once, so streaming loads and stores leave x in the cache. They take built-in types only.
template <class T>
using Word = std::conditional_t<sizeof(T) == 16, double2, std::conditional_t<sizeof(T) == 8, double, float>>;

template <class T>
__device__ T read_once(const T* from) {
  return __builtin_bit_cast(T, __ldcs(reinterpret_cast<const Word<T>*>(from)));
}

template <class T>
__device__ void write_once([[maybe_unused]] T* to, [[maybe_unused]] T value) {
#ifdef __NVCC__  // Clang, which only lints this, lacks it
  __stcs(reinterpret_cast<Word<T>*>(to), __builtin_bit_cast(Word<T>, value));
#endif
}

// For each run, a binary search for the row in which its first entry lies.
template <class T>
struct FindRun {
  SparseMatrix<T> a;
  Runs<T> runs;

  __device__ void operator()(Index run) const {
    Index low = run == runs.count ? a.rows : 0;
    for (Index high = run == 0 ? 0 : a.rows; low < high;) {
      const Index middle = (low + high) / 2;
      if (a.offsets[middle + 1] <= run * Runs<T>::kEntries) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    runs.first_rows[run] = static_cast<std::int32_t>(low);
  }
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    runs_kernel(const SparseMatrix<T> a, const Runs<T> runs, const T* __restrict__ x, T* __restrict__ y) {
  constexpr int kEntries = Runs<T>::kEntries;
  constexpr int kEach = kEntries / kBlockThreads;
  __shared__ T products[kEntries];
  const Index begin = Index{blockIdx.x} * kEntries;
  const int length = static_cast<int>(smaller<Index>(kEntries, a.offsets[a.rows] - begin));
  const int thread = static_cast<int>(threadIdx.x);
  const int lane = thread % kWarpSize;
  const Index first = runs.first_rows[blockIdx.x];
  const Index unfinished = runs.first_rows[blockIdx.x + 1];  // the row that goes on in the next run
  // Where a row starts in `products`, held within this run.
  const auto place = [&](Index row) {
    return static_cast<int>(smaller<Index>(larger<Index>(__ldcs(a.offsets + smaller(row, a.rows)) - begin, 0), length));
  };

  // Phase 1: multiply the run's entries by x. All loads of the matrix are issued before the first is needed.
  int columns[kEach];
  T values[kEach];
#pragma unroll
  for (int j = 0; j < kEach; ++j) {
    const int k = j * kBlockThreads + thread;
    columns[j] = k < length ? __ldcs(a.columns + begin + k) : -1;
    values[j] = k < length ? read_once(a.values + begin + k) : T{};
  }
  int from = place(first + thread);
  int to = place(first + thread + 1);
#pragma unroll
  for (int j = 0; j < kEach; ++j)
    products[j * kBlockThreads + thread] = columns[j] < 0 ? T{} : values[j] * x[columns[j]];
  __syncthreads();  // a row's products come from other threads

  // A warp stays in the loop while its first lane has a row.
  for (Index row = first + thread; row - lane <= unfinished; row += kBlockThreads) {
    if (row >= first + kBlockThreads) from = place(row), to = place(row + 1);
    // Phase 2: a thread sums its own row if that is short.
    T sum{};
    for (int k = from; k < to && to - from <= kLongRow; ++k) sum += products[k];
    // Phase 3: the warp sums the long rows together, one at a time. All 32 lanes must get here, for the shuffles.
    for (unsigned long_rows = __ballot_sync(kAllLanes, to - from > kLongRow); long_rows != 0;
         long_rows &= long_rows - 1) {
      const int owner = __ffs(static_cast<int>(long_rows)) - 1;
      const int end = __shfl_sync(kAllLanes, to, owner);
      T share{};
      for (int k = __shfl_sync(kAllLanes, from, owner) + lane; k < end; k += kWarpSize) share += products[k];
      share = sum_of_warp(share);
      if (lane == owner) sum = share;
    }
    // Phase 4: store the sum. That of the unfinished row waits for carries_kernel.
    if (row < unfinished) write_once(y + row, sum);
    if (row == unfinished) runs.carries[blockIdx.x] = sum;
  }
}

// A warp for each run. If a row that began in earlier runs ends there, it adds what those runs carried over.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) carries_kernel(const SparseMatrix<T> a, const Runs<T> runs, T* y) {
  const Index run = first_index() / kWarpSize + 1;
  if (run >= runs.count) return;
  const Index row = runs.first_rows[run];
  if (row == runs.first_rows[run + 1]) return;
  T sum{};
  for (Index earlier = a.offsets[row] / Runs<T>::kEntries + threadIdx.x % kWarpSize; earlier < run;
       earlier += kWarpSize)
    sum += runs.carries[earlier];
  sum = sum_of_warp(sum);
  if (threadIdx.x % kWarpSize == 0) y[row] += sum;
}

}  // namespace

template <class T>
void launch_find_runs(const SparseMatrix<T>& matrix, const Runs<T>& runs, StreamHandle stream) {
  for_each_kernel<<<static_cast<unsigned>(divide_up(runs.count + 1, kBlockThreads)), kBlockThreads, 0, stream>>>(
      runs.count + 1, FindRun<T>{matrix, runs});
}

template <class T>
void launch_balanced_product(const SparseMatrix<T>& matrix, const Runs<T>& runs, const T* x, T* y,
                             StreamHandle stream) {
  runs_kernel<<<static_cast<unsigned>(runs.count), kBlockThreads, 0, stream>>>(matrix, runs, x, y);
  if (runs.count > 1)
    carries_kernel<<<static_cast<unsigned>(divide_up(kWarpSize * runs.count, kBlockThreads)), kBlockThreads, 0,
                     stream>>>(matrix, runs, y);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define GPUKIT_BALANCED(T)                                                              \
  template void launch_find_runs(const SparseMatrix<T>&, const Runs<T>&, StreamHandle); \
  template void launch_balanced_product(const SparseMatrix<T>&, const Runs<T>&, const T*, T*, StreamHandle);
// NOLINTEND(bugprone-macro-parentheses)
GPUKIT_BALANCED(float)
GPUKIT_BALANCED(double)
GPUKIT_BALANCED(Complex<float>)
GPUKIT_BALANCED(Complex<double>)

}  // namespace gpukit
