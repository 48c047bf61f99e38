// The last block to take a ticket adds up the others' results. It has no fence after the ticket, so it may read stale
// ones.
#include "kernels/gallery/gallery.cuh"

constexpr int kBlocks = 8;

__global__ void sum(int* parts, int* tickets, int* total) {
  parts[blockIdx.x] = static_cast<int>(blockIdx.x) + 1;
  __threadfence();
  if (atomicAdd(tickets, 1) != kBlocks - 1) return;
  if (FIXED) __threadfence();
  int all = 0;
  for (int i = 0; i < kBlocks; ++i) all += parts[i];
  *total = all;
}

int main() {
  int* total = deviceInts(1);
  sum<<<kBlocks, 1>>>(deviceInts(kBlocks), deviceInts(1), total);
  return judge(total, 1, [](int) { return kBlocks * (kBlocks + 1) / 2; });
}
