// Rungs 1 and 2. Each thread computes elements of C as plain dot products.
// With a single block, one multiprocessor does all the work. With a full grid, all of them do, and the limit becomes
// the cache: every multiply-add needs two loads.
#include "kernels/common/for_each.cuh"
#include "kernels/matmul/product.hpp"

namespace gpukit {
namespace {

template <class T>
__global__ void naive_kernel(const Product p) {
  for (Index i = first_index(); i < p.batches * p.m * p.n; i += index_stride()) {
    const Index column = i % p.n;  // neighbouring threads take neighbouring columns, so reads of B coalesce
    const Index row = i / p.n % p.m;
    const Index batch = i / p.n / p.m;
    T sum{};
    for (Index inner = 0; inner < p.k; ++inner) sum += p.a_at<T>(batch, row, inner) * p.b_at<T>(batch, inner, column);
    p.c_at<T>(batch, row, column) = sum;
  }
}

void launch(const Product& product, unsigned blocks, int threads, StreamHandle stream) {
  visit_floating(product.dtype, [&]<class T>(T) { naive_kernel<T><<<blocks, threads, 0, stream>>>(product); });
}

}  // namespace

void launch_single_block_product(const Product& product, StreamHandle stream) { launch(product, 1, 512, stream); }

void launch_naive_product(const Product& product, StreamHandle stream) {
  launch(product, stride_blocks(product.batches * product.m * product.n), kBlockThreads, stream);
}

}  // namespace gpukit
