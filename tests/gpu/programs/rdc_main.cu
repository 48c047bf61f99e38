#include "tests/gpu/programs/common.cuh"

extern __device__ unsigned factor;
__device__ unsigned scaled(unsigned value);

__global__ void scaleAll(unsigned* values) { values[threadIdx.x] = scaled(values[threadIdx.x]); }

int main() {
  const unsigned seven = 7;
  unsigned* values = deviceRamp<unsigned>(64);
  check(cudaMemcpyToSymbol(factor, &seven, sizeof seven));
  scaleAll<<<1, 64>>>(values);
  showDevice("linked", values, 64);
}
