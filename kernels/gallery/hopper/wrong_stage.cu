// Both stages are read behind the barrier of the second, as if copies landed in the order of their issue.
#include "kernels/gallery/hopper/hopper.cuh"

constexpr int kWidth = kCount / 2;

__global__ void fold(const int* values, int* folded) {
  __shared__ alignas(128) int stages[2][kWidth];
  __shared__ Barrier full[2];
  if (threadIdx.x == 0) {
    for (Barrier& barrier : full) initialise(barrier, 1);
    fenceProxy();
    loadTile(stages[0], values, sizeof stages[0], full[0]);
    loadTile(stages[1], values + kWidth, sizeof stages[1], full[1]);
  }
  __syncthreads();
  if (FIXED) await(full[0], 0);
  await(full[1], 0);
  const int first = stages[0][threadIdx.x];
  folded[threadIdx.x] = first + stages[1][threadIdx.x];
}

int main() {
  int* folded = deviceInts(kWidth);
  fold<<<1, kWidth>>>(countingInts(), folded);
  return judge(folded, kWidth, [](int i) { return 2 * i + kWidth; });
}
