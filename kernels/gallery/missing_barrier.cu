// Each turn of a loop loads a tile into shared memory, while slower warps may still read the last one. The load from
// global memory nearly always takes long enough.
#include "kernels/gallery/gallery.cuh"

constexpr int kThreads = 256;
constexpr int kTiles = kCount / kThreads;
constexpr int kReach = 32;

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void sumNeighbours(const int* values, int* sums) {
  __shared__ int tile[kThreads];
  int sum = 0;
  for (int i = 0; i < kTiles; ++i) {
    tile[threadIdx.x] = values[i * kThreads + threadIdx.x];
    __syncthreads();
    if (threadIdx.x + kReach < kThreads) sum += tile[threadIdx.x + kReach];
    if (FIXED) __syncthreads();
  }
  sums[threadIdx.x] = sum;
}

int main() {
  int* values = deviceInts();
  int* sums = deviceInts(kThreads);
  produce<<<1, kCount>>>(values);
  sumNeighbours<<<1, kThreads>>>(values, sums);
  return judge(sums, kThreads - kReach,
               [](int i) { return kTiles * (i + kReach + 1) + kThreads * kTiles * (kTiles - 1) / 2; });
}
