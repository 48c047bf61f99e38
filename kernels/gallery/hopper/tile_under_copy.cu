// A tile is filled again while the bulk copy of its last contents may still read it.
#include "kernels/gallery/hopper/hopper.cuh"

constexpr int kWidth = 128;

__global__ void count(int* numbers) {
  __shared__ alignas(128) int tile[kWidth];
  for (int start = 0; start < kCount; start += kWidth) {
    tile[threadIdx.x] = start + static_cast<int>(threadIdx.x);
    fenceProxy();
    __syncthreads();
    if (threadIdx.x == 0) storeTile(numbers + start, tile, sizeof tile);
    __nanosleep(20'000);  // stands for other work
    if (FIXED) awaitStoresRead();
    __syncthreads();
  }
  awaitStores();
}

int main() {
  int* numbers = deviceInts();
  count<<<1, kWidth>>>(numbers);
  return judge(numbers, kCount, [](int i) { return i; });
}
