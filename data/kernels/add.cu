// Each thread adds one pair. The last block may have threads to spare, which must do nothing.
__global__ void add(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

// In place, and for any type. The loop lets a grid of any size cover the array.
template <class T>
__global__ void scale(T* values, T factor, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) values[i] *= factor;
}
