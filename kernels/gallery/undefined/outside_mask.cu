// A whole warp sums groups of 16 lanes, all with the mask of the first group.
#include "kernels/gallery/gallery.cuh"

__global__ void sumHalves(int* sums) {
  const unsigned mask = FIXED ? 0xffffU << (threadIdx.x & 16) : 0xffffU;
  int sum = 1;
  for (int distance = 8; distance > 0; distance /= 2) sum += __shfl_xor_sync(mask, sum, distance);
  sums[threadIdx.x] = sum;
}

int main() {
  int* sums = deviceInts(32);
  sumHalves<<<1, 32>>>(sums);
  return judge(sums, 32, [](int) { return 16; });
}
