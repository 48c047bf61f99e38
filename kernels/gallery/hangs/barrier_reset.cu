// The first block clears the grid's barrier for its next use, when the others have nearly always seen it full.
#include "kernels/gallery/hangs/hangs.cuh"

constexpr int kBlocks = 4;

__global__ void meet(int* counters, int* passed) {
  volatile int& arrived = counters[0];
  atomicAdd(&counters[0], 1);
  const bool met = AWAIT(arrived == kBlocks);
  const bool clears = FIXED ? atomicAdd(&counters[1], 1) == kBlocks - 1 : blockIdx.x == 0;
  passed[blockIdx.x] = met ? otherArithmetic() : 0;
  if (clears) arrived = 0;
}

int main() {
  int* counters = deviceInts(2);
  int* passed = deviceInts(kBlocks);
  meet<<<kBlocks, 1>>>(counters, passed);
  return judge(passed, kBlocks, [](int) { return 1; });
}
