// The last block fills only a part of its tile, and sums all of it. The rest holds what an earlier block left there.
#include "kernels/gallery/gallery.cuh"

constexpr int kTile = 256;
constexpr int kUsed = 1000;

__global__ void sumTiles(const int* values, int* sums, int used) {
  __shared__ int tile[kTile];
  const int at = static_cast<int>(blockIdx.x * kTile + threadIdx.x);
  if (at < used) tile[threadIdx.x] = values[at] + 1;
  if (FIXED && at >= used) tile[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int sum = 0;
  for (const int& value : tile) sum += value;
  sums[blockIdx.x] = sum;
}

int main() {
  int* sums = deviceInts(kCount / kTile);
  sumTiles<<<kCount / kTile, kTile>>>(deviceInts(), sums, kUsed);
  return judge(sums, kCount / kTile, [](int i) { return std::min(kTile, kUsed - i * kTile); });
}
