// A rank writes into its peer's memory, and then raises a flag there. Its fence stops at its own device.
#include "kernels/gallery/ranks/ranks.cuh"

__global__ void post(int* mailbox) {
  mailbox[threadIdx.x] = 7;
  __syncthreads();
  if (threadIdx.x != 0) return;
  FIXED ? __threadfence_system() : __threadfence();
  atomicExch_system(mailbox + kCount, 1);
}

__global__ void collect(int* mailbox, int* values) {
  if (threadIdx.x == 0) {
    for (const Deadline limit(8'000'000); atomicAdd_system(mailbox + kCount, 0) == 0 && !limit.passed();) {
    }
    __threadfence_system();
  }
  __syncthreads();
  values[threadIdx.x] = mailbox[threadIdx.x];
}

int exchange(const Rank& rank) {
  int* values = deviceInts();
  int* mailbox = shareWithAll(rank, deviceInts(kCount + 1)).back();
  if (rank.number == 0) post<<<1, kCount, 0, rank.stream>>>(mailbox);
  if (rank.number == 1) collect<<<1, kCount, 0, rank.stream>>>(mailbox, values);
  check(ncclAllReduce(values, values, kCount, ncclInt32, ncclSum, rank.world, rank.stream));
  return judge(values, kCount, [](int) { return 7; });
}

int main() { return runRanks(2, exchange); }
