// Its output depends on the first values of variables that it changes, and on fresh memory being there.
#include "tests/gpu/programs/common.cuh"

__device__ unsigned counter = 7;
__device__ unsigned zeros[64];
__constant__ unsigned factor = 3;

__global__ void count(unsigned* values) {
  static __device__ unsigned calls = 100;
  values[0] = counter++ * factor;
  values[1] = calls++;
  values[2] = zeros[63]++;
}

int main() {
  constexpr unsigned kCount = 3;
  for (const unsigned next : {5U, 11U}) {
    unsigned* values = deviceRamp<unsigned>(kCount);
    count<<<1, 1>>>(values);
    showDevice("values", values, kCount);
    check(cudaMemcpyToSymbol(factor, &next, sizeof next));
    check(cudaFree(values));
  }
}
