// Integer products, one element a thread, summed in 128 bits so that only the result has to fit in 64. Bound by the
// integer multiplier.
#include "kernels/common/for_each.cuh"
#include "kernels/matmul/product.hpp"

namespace gpukit {
namespace {

struct ExactDot {
  Product p;
  int* overflows;

  __device__ void operator()(Index i) const {
    const Index column = i % p.n;
    const Index row = i / p.n % p.m;
    const Index batch = i / p.n / p.m;
    __int128 sum = 0;
    bool wrapped = false;
    for (Index inner = 0; inner < p.k; ++inner) {
      const __int128 term =
          __int128{p.a_at<std::int64_t>(batch, row, inner)} * p.b_at<std::int64_t>(batch, inner, column);
      const auto next = static_cast<__int128>(static_cast<unsigned __int128>(sum) + term);
      wrapped |= ((sum ^ next) & (term ^ next)) < 0;
      sum = next;
    }
    if (wrapped || sum > INT64_MAX || sum < INT64_MIN) *overflows = 1;
    p.c_at<std::int64_t>(batch, row, column) = static_cast<std::int64_t>(sum);
  }
};

}  // namespace

void launch_exact_product(const Product& product, int* overflows, StreamHandle stream) {
  launch_for_each(product.batches * product.m * product.n, ExactDot{product, overflows}, stream);
}

}  // namespace gpukit
