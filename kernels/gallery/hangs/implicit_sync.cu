// A kernel waits for one that is queued later. In between the host frees a buffer, which waits for the first kernel.
// With any argument it frees nothing, but leaves the second kernel to be loaded at its launch, which on a GPU waits
// too.
#include "kernels/gallery/hangs/hangs.cuh"

__global__ void receive(const volatile int* ready, int* received) { *received = AWAIT(*ready != 0); }

__global__ void send(int* ready) { atomicExch(ready, 1); }

int main(int count, char** /*arguments*/) {
  const bool loadsLate = count > 1;
  int* ready = deviceInts(1);
  int* received = deviceInts(1);
  int* scratch = deviceInts();
  cudaStream_t receiving = newStream();
  cudaStream_t sending = newStream();
  cudaFuncAttributes loaded{};
  if (FIXED || !loadsLate) check(cudaFuncGetAttributes(&loaded, send));

  receive<<<1, 1, 0, receiving>>>(ready, received);
  if (!FIXED && !loadsLate) check(cudaFree(scratch));
  send<<<1, 1, 0, sending>>>(ready);
  if (FIXED) check(cudaFree(scratch));
  return judge(received, 1, [](int) { return 1; });
}
