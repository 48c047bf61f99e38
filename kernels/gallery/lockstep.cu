// The lanes of a warp pass values through shared memory, trusting that they all store before any loads.
#include "kernels/gallery/gallery.cuh"

constexpr int kLanes = 32;

__global__ void rotate(int* rotated, unsigned by) {
  __shared__ int slots[kLanes];
  slots[threadIdx.x] = static_cast<int>(threadIdx.x) + 1;
  if (FIXED) __syncwarp();
  rotated[threadIdx.x] = slots[(threadIdx.x + by) % kLanes];
}

int main() {
  int* rotated = deviceInts(kLanes);
  rotate<<<1, kLanes>>>(rotated, 5);
  return judge(rotated, kLanes, [](int i) { return (i + 5) % kLanes + 1; });
}
