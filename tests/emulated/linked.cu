// Built with -rdc, together with linked_part.cu.
#include "tests/emulated/cases.cuh"

extern __device__ int offset;
__device__ int shifted(int value);

__global__ void shiftAll(int* values) { values[threadIdx.x] = shifted(values[threadIdx.x]) * offset; }

void acrossFiles() {
  const OnDevice<int> values(std::vector{1, 2});
  shiftAll<<<1, 2>>>(values.get());
  const int smaller = 2;
  check(cudaMemcpyToSymbol(offset, &smaller, sizeof smaller));
  shiftAll<<<1, 2>>>(values.get());
  expect(values.values() == std::vector{224, 244});
}

int main(int argc, char** argv) { return runCases(argc, argv, {{"across-files", acrossFiles}}); }
