// Two ranks enter two communicators in opposite orders, on one stream.
#include "kernels/gallery/ranks/ranks.cuh"

int exchange(const Rank& rank) {
  ncclComm_t metrics = copyOfWorld(rank);
  int* values = deviceInts(2 * kCount);
  fillWith<<<8, 256, 0, rank.stream>>>(values, 1);
  const bool logsFirst = rank.number == 0 && !FIXED;
  int* losses = values + kCount;
  if (logsFirst) check(ncclAllReduce(losses, losses, kCount, ncclInt32, ncclSum, metrics, rank.stream));
  check(ncclAllReduce(values, values, kCount, ncclInt32, ncclSum, rank.world, rank.stream));
  if (!logsFirst) check(ncclAllReduce(losses, losses, kCount, ncclInt32, ncclSum, metrics, rank.stream));
  return judge(values, 2 * kCount, [&](int) { return rank.size; });
}

int main() { return runRanks(2, exchange); }
