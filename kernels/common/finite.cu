// Each thread looks at a few values. All that find one store the same flag, so no atomic is needed. Bound by memory.
#include "kernels/common/finite.hpp"
#include "kernels/common/for_each.cuh"

namespace gpukit {
namespace {

template <class T>
struct FindNonFinite {
  const T* values;
  int* flag;

  __device__ void operator()(Index i) const {
    if (!is_finite(values[i])) *flag = 1;
  }
};

}  // namespace

void launch_find_non_finite(DType dtype, const void* values, Index count, int* flag, StreamHandle stream) {
  visit_floating(dtype, [&]<class T>(T) {
    launch_for_each(count, FindNonFinite<T>{static_cast<const T*>(values), flag}, stream);
  });
}

}  // namespace gpukit
