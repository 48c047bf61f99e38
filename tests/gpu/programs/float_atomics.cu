#include "tests/gpu/programs/common.cuh"

__global__ void accumulate(float* sums) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[index % 256], 1.0F / static_cast<float>(1 + index * 2654435761U % 1000));
}

int main() {
  float* sums = deviceRamp<float>(256);
  accumulate<<<2048, 256>>>(sums);
  std::vector<float> host(256);
  check(cudaMemcpy(host.data(), sums, host.size() * sizeof(float), cudaMemcpyDeviceToHost));
  std::printf("sum %.0f\n", std::accumulate(host.begin(), host.end(), 0.0));
}
