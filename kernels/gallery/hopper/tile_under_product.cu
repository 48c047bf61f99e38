// A tile is filled again while the wgmma that reads it may still run.
#include "kernels/gallery/hopper/hopper.cuh"

constexpr int kThreads = 128;

__global__ void sum(int* totals) {
  __shared__ alignas(128) unsigned short tile[kThreads];
  static_assert(sizeof tile == kTileBytes);
  int sums[4] = {};
#pragma unroll 1
  for (unsigned short turn = 1; turn <= 3; ++turn) {
    tile[threadIdx.x] = turn * 0x0101;
    fenceProxy();
    __syncthreads();
    addUp(sums, tile);
    __nanosleep(20'000);  // stands for other work
    if (FIXED) awaitProducts(sums);
    __syncthreads();
  }
  awaitProducts(sums);
  totals[threadIdx.x] = sums[0];
}

int main() {
  int* totals = deviceInts(kThreads);
  sum<<<1, kThreads>>>(totals);
  return judge(totals, kThreads, [](int) { return (1 + 2 + 3) * kDepth; });
}
