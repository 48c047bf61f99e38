// The last block of the grid stores without testing its index, and so reaches into the next block of the pool.
#include "kernels/gallery/gallery.cuh"
#include "kernels/nvtx_pool.h"

constexpr int kRows = 300;

__global__ void number(int* rows, int count) {
  const int row = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (FIXED && row >= count) return;
  rows[row] = row;
}

int main() {
  NvtxPool pool(deviceInts(), kBytes);
  int* rows = pool.take(kRows);
  pool.take(100);
  number<<<2, 256>>>(rows, kRows);
  return judge(rows, kRows, [](int i) { return i; });
}
