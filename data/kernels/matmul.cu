// c = a @ b for n x n matrices. In both kernels a thread computes one element of c.
#ifndef TILE
#define TILE 16
#endif

// Each thread reads a whole row and a whole column from global memory.
__global__ void naive(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

// A block of TILE x TILE threads brings tiles into shared memory, where each value serves TILE threads.
__global__ void tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * TILE + y;
  const int column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a_tile[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
    b_tile[y][x] = column < n && first + y < n ? b[(first + y) * n + column] : 0;
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();  // no thread still needs them
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
