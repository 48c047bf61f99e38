// One rank has nothing to add in a step, and leaves out that step's all-reduce. The others wait for it at their last.
#include "kernels/gallery/ranks/ranks.cuh"

int train(const Rank& rank) {
  int* gradients = deviceInts();
  for (int step = 0; step < 3; ++step) {
    const bool hasBatch = rank.number != 2 || step != 1;
    fillWith<<<4, 256, 0, rank.stream>>>(gradients, hasBatch ? 1 : 0);
    if (hasBatch || FIXED)
      check(ncclAllReduce(gradients, gradients, kCount, ncclInt32, ncclSum, rank.world, rank.stream));
  }
  return judge(gradients, kCount, [&](int) { return rank.size; });
}

int main() { return runRanks(4, train); }
