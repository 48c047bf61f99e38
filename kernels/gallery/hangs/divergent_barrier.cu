// Warps whose row lies past the end skip the barrier, and go on to wait for a total that comes only after it. Every
// batch but a ragged last one passes.
#include "kernels/gallery/hangs/hangs.cuh"

constexpr int kWarps = 4;

__global__ void sumRows(int rows, int* totals) {
  __shared__ int parts[kWarps];
  __shared__ volatile int total;
  const unsigned row = threadIdx.x / 32;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  if (FIXED || row < rows) {
    if (threadIdx.x % 32 == 0) parts[row] = 1;
    __syncthreads();
    if (threadIdx.x == 0) total = parts[0] + parts[1];
  }
  totals[threadIdx.x] = AWAIT(total != 0) ? total : -1;
}

int main() {
  int* totals = deviceInts();
  for (const int rows : {kWarps, kWarps, kWarps - 1}) sumRows<<<1, 32 * kWarps>>>(rows, totals);
  return judge(totals, 32 * kWarps, [](int) { return 2; });
}
