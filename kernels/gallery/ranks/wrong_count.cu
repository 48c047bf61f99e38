// The last rank has a short batch, and passes its own length to a collective.
#include "kernels/gallery/ranks/ranks.cuh"

int gatherBatches(const Rank& rank) {
  int* batch = deviceInts();
  int* all = deviceInts(rank.size * kCount);
  fillWith<<<4, 256, 0, rank.stream>>>(batch, rank.number);
  const int length = rank.number + 1 < rank.size ? kCount : kCount - 24;
  check(ncclAllGather(batch, all, FIXED ? kCount : length, ncclInt32, rank.world, rank.stream));
  return judge(all, rank.size * kCount, [](int i) { return i / kCount; });
}

int main() { return runRanks(3, gatherBatches); }
