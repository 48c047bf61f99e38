// One block hands a value to another, and trusts `volatile` to do the work of fences.
#include "kernels/gallery/gallery.cuh"

__global__ void handOver(volatile int* value, volatile int* ready, int* received) {
  if (blockIdx.x == 0) {
    *value = 7;
    if (FIXED) __threadfence();
    *ready = 1;
    return;
  }
  for (const Deadline deadline(1'000'000); *ready == 0 && !deadline.passed();) {
  }
  if (FIXED) __threadfence();
  *received = *value;
}

int main() {
  int* received = deviceInts(1);
  handOver<<<2, 1>>>(deviceInts(1), deviceInts(1), received);
  return judge(received, 1, [](int) { return 7; });
}
