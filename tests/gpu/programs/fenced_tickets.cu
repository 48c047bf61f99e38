// Its output shows the order of its warps, and so whether the proxy fences in its loop count as instructions.
#include "kernels/gallery/gallery.cuh"

__global__ void drawTickets(int* next, int* owners) {
  for (int turn = 0; turn < kCount / 128; ++turn) {
    asm volatile("fence.proxy.async;" ::: "memory");
    owners[atomicAdd(next, 1)] = static_cast<int>(threadIdx.x);
  }
}

int main() {
  int* owners = deviceInts();
  drawTickets<<<1, 128>>>(deviceInts(1), owners);
  std::vector<int> downloaded(kCount);
  check(cudaMemcpy(downloaded.data(), owners, kBytes, cudaMemcpyDeviceToHost));
}
