// A barrier across the grid, for two blocks on each multiprocessor. Since the tile has grown, only one fits.
#include "kernels/gallery/hangs/hangs.cuh"

constexpr int kThreads = 32;

__global__ void meet(int* arrived, int* passed) {
  if (threadIdx.x != 0) return;
  atomicAdd(arrived, 1);
  passed[blockIdx.x] = AWAIT(*static_cast<volatile int*>(arrived) == static_cast<int>(gridDim.x));
}

int main() {
  int multiprocessors = 0;
  int tileBytes = 0;
  int blocksEach = 2;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaDeviceGetAttribute(&tileBytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  check(cudaFuncSetAttribute(meet, cudaFuncAttributeMaxDynamicSharedMemorySize, tileBytes));
  if (FIXED) check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocksEach, meet, kThreads, tileBytes));
  const int blocks = blocksEach * multiprocessors;
  int* arrived = deviceInts(1);
  int* passed = deviceInts(blocks);
  meet<<<blocks, kThreads, tileBytes>>>(arrived, passed);
  return judge(passed, blocks, [](int) { return 1; });
}
