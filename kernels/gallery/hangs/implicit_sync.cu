// A kernel waits for one that is queued later. In between the host frees a buffer, which waits for the first kernel.
#include "kernels/gallery/hangs/hangs.cuh"

__global__ void receive(const volatile int* ready, int* received) { *received = AWAIT(*ready != 0); }

__global__ void send(int* ready) { atomicExch(ready, 1); }

int main() {
  int* ready = deviceInts(1);
  int* received = deviceInts(1);
  int* scratch = deviceInts();
  cudaStream_t receiving = newStream();
  cudaStream_t sending = newStream();
  cudaFuncAttributes loaded{};
  check(cudaFuncGetAttributes(&loaded, send));  // loading it later would wait as well

  receive<<<1, 1, 0, receiving>>>(ready, received);
  if (!FIXED) check(cudaFree(scratch));
  send<<<1, 1, 0, sending>>>(ready);
  if (FIXED) check(cudaFree(scratch));
  return judge(received, 1, [](int) { return 1; });
}
