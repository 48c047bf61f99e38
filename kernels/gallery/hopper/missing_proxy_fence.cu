// Threads fill a tile with plain stores, and a bulk copy takes it away with no fence between the two proxies.
#include "kernels/gallery/hopper/hopper.cuh"

__global__ void square(int* squares) {
  __shared__ alignas(128) int tile[kCount];
  tile[threadIdx.x] = static_cast<int>(threadIdx.x * threadIdx.x);
  if (FIXED) fenceProxy();
  __syncthreads();
  if (threadIdx.x != 0) return;
  storeTile(squares, tile, kBytes);
  awaitStores();
}

int main() {
  int* squares = deviceInts();
  square<<<1, kCount>>>(squares);
  return judge(squares, kCount, [](int i) { return i * i; });
}
