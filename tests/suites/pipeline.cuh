// Two kernels on two streams. Unless the second waits for the first they race, though the result is nearly always
// right.
#pragma once

#include <vector>

constexpr int kCount = 64;

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x); }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

// The last of the doubled values.
inline int runPipeline(bool waits) {
  int* values = nullptr;
  int* doubled = nullptr;
  cudaMalloc(&values, kCount * sizeof(int));
  cudaMalloc(&doubled, kCount * sizeof(int));
  cudaStream_t producer = nullptr;
  cudaStream_t consumer = nullptr;
  cudaStreamCreate(&producer);
  cudaStreamCreate(&consumer);
  cudaMemset(values, 0, kCount * sizeof(int));
  produce<<<1, kCount, 0, producer>>>(values);
  if (waits) cudaStreamSynchronize(producer);
  consume<<<1, kCount, 0, consumer>>>(values, doubled);
  std::vector<int> result(kCount);
  cudaMemcpy(result.data(), doubled, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(values);
  cudaFree(doubled);
  return result.back();
}
