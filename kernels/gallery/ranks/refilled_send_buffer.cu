// The next step fills a buffer again while a send, on another stream, may still be reading it.
#include "kernels/gallery/ranks/ranks.cuh"

int passOn(const Rank& rank) {
  int* activations = deviceInts();
  if (rank.number == 1) {
    check(ncclRecv(activations, kCount, ncclInt32, 0, rank.world, rank.stream));
    return judge(activations, kCount, [](int) { return 1; });
  }
  cudaStream_t compute = newStream();
  cudaEvent_t filled = newEvent();
  cudaEvent_t sent = newEvent();
  fillWith<<<4, 256, 0, compute>>>(activations, 1);
  check(cudaEventRecord(filled, compute));
  check(cudaStreamWaitEvent(rank.stream, filled));
  check(ncclSend(activations, kCount, ncclInt32, 1, rank.world, rank.stream));
  check(cudaEventRecord(sent, rank.stream));
  otherHostWork();
  if (FIXED) check(cudaStreamWaitEvent(compute, sent));
  fillWith<<<4, 256, 0, compute>>>(activations, 2);
  return judge(activations, kCount, [](int) { return 2; });
}

int main() { return runRanks(2, passOn); }
