// A block of TILE x TILE threads turns one tile of an n x n matrix in shared memory, so that both its reads and its
// writes run along rows. With PAD = 1, the values of a column of the tile lie in different banks.
#ifndef TILE
#define TILE 32
#endif
#ifndef PAD
#define PAD 1
#endif

__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[TILE][TILE + PAD];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int top = blockIdx.y * TILE;
  const int left = blockIdx.x * TILE;
  if (top + y < n && left + x < n) tile[y][x] = in[(top + y) * n + left + x];
  __syncthreads();
  if (left + y < n && top + x < n) out[(left + y) * n + top + x] = tile[x][y];
}
