// The tile has no room for its halo, so the last thread's store lands in the array behind it.
#include "kernels/gallery/gallery.cuh"

constexpr int kTile = 128;

__global__ void addNeighbours(const int* values, int* sums) {
  __shared__ int tile[kTile + FIXED];
  __shared__ int weights[kTile];
  const int thread = static_cast<int>(threadIdx.x);
  tile[thread] = values[thread] + 1;
  weights[thread] = 2;
  __syncthreads();
  if (thread == kTile - 1) tile[thread + 1] = values[thread + 1] + 1;
  __syncthreads();
  sums[thread] = (tile[thread] + tile[thread + 1]) * weights[thread];
}

int main() {
  int* sums = deviceInts(kTile);
  addNeighbours<<<1, kTile>>>(deviceInts(), sums);
  return judge(sums, kTile, [](int) { return 4; });
}
