// Bugs inside kernels that the fair order hides. They are for the CPU engine: one would hang a GPU that is too small.
#include "tests/emulated/cases.cuh"

constexpr int kThreads = 128;
constexpr int kBlocks = 4;

// Each warp reads what the first wrote, though only the warp is synchronised.
__global__ void broadcastTooSoon(int* values, int value) {
  __shared__ int shared;
  if (threadIdx.x == 0) shared = value;
  __syncwarp();
  values[threadIdx.x] = shared;
}

void missingBarrier() {
  const OnDevice<int> values(kThreads);
  broadcastTooSoon<<<1, kThreads>>>(values.get(), 7);
  expect(values.values() == std::vector(kThreads, 7));
}

__global__ void awaitAllBlocks(int* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < kBlocks) {  // the loop that may never end
  }
}

void homeMadeGridBarrier() {
  const OnDevice<int> arrived(1);
  awaitAllBlocks<<<kBlocks, 1>>>(arrived.get());
  expect(arrived.values()[0] == kBlocks);
}

int main(int argc, char** argv) {
  return runCases(argc, argv, {{"missing-barrier", missingBarrier}, {"grid-barrier", homeMadeGridBarrier}});
}
