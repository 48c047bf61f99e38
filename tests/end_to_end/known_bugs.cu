// Each word of the command line plants one more bug. test_known_findings.py builds this in two checkouts.
#include <cuda_runtime.h>
#include <string.h>

namespace {

constexpr int kCount = 64;

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

__global__ void rotate(int* values, bool racesFirst, bool racesSecond) {
  __shared__ int first[kCount];
  __shared__ int second[kCount];
  const unsigned across = (threadIdx.x + 32) % kCount;
  first[threadIdx.x] = static_cast<int>(threadIdx.x);
  if (!racesFirst) __syncthreads();
  values[threadIdx.x] = first[across];
  second[threadIdx.x] = static_cast<int>(across);
  if (!racesSecond) __syncthreads();
  values[kCount + threadIdx.x] = second[across];
}

}  // namespace

int main(int count, char** words) {
  const auto has = [&](const char* word) {
    for (int i = 1; i < count; ++i) {
      if (strcmp(words[i], word) == 0) return true;
    }
    return false;
  };
  cudaStream_t producer = nullptr;
  cudaStream_t consumer = nullptr;
  if (has("shifted")) {
    void* padding = nullptr;
    cudaMalloc(&padding, 1 << 22);
    cudaStreamCreate(&producer);
  }
  cudaStreamCreate(&producer);
  cudaStreamCreate(&consumer);
  int results[8][kCount];
  int(*rows)[kCount] = nullptr;
  cudaMalloc(&rows, sizeof results);
  cudaMemset(rows, 0, sizeof results);
  cudaDeviceSynchronize();

  produce<<<1, kCount, 0, producer>>>(rows[0]);
  if (has("a")) consume<<<1, kCount, 0, consumer>>>(rows[0], rows[1]);
  if (has("b")) consume<<<1, kCount, 0, consumer>>>(rows[0], rows[2]);
  cudaDeviceSynchronize();
  rotate<<<1, kCount>>>(rows[4], has("first"), has("second"));
  cudaMemcpy(results, rows, sizeof results, cudaMemcpyDeviceToHost);
}
