// Kernels to step through. The debugger's tests find their lines by the comments.
#include "tests/emulated/cases.cuh"

constexpr int kBlocks = 16;
constexpr int kThreads = 256;
constexpr int kRounds = 5;

struct Affine {
  int factor;
  int offset;
};

__device__ int launches;
__constant__ float weights[4] = {0.5F, 1.5F, 2.5F, 3.5F};

__device__ __forceinline__ int square(int value) {
  return value * value;  // in square
}

__device__ __forceinline__ int mixIn(int sum, int value) {
  const int squared = square(value);  // calls square
  return (sum ^ squared) + 7;         // in mixIn
}

__device__ __noinline__ int shifted(int value, Affine affine) {
  return value * affine.factor + affine.offset;  // in shifted
}

__global__ void accumulate(const int* values, int* sums, int rounds, float scale, Affine affine) {
  __shared__ float tile[kThreads];
  const int thread = globalThread();
  tile[threadIdx.x] = static_cast<float>(thread) * scale;  // fills the tile
  __syncthreads();                                         // barrier
  int sum = static_cast<int>(tile[kThreads - 1 - threadIdx.x] * weights[thread % 4]);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {  // loop
    sum = mixIn(sum, values[thread] + round);     // calls mixIn
    sums[thread] = sum;                           // stores the sum
  }
  sums[thread] = shifted(sum, affine);  // calls shifted
  if (thread == 0) ++launches;          // counts
}

void loop() {
  const OnDevice<int> values(countingFrom(0, kBlocks * kThreads));
  const OnDevice<int> sums(kBlocks * kThreads);
  accumulate<<<kBlocks, kThreads>>>(values.get(), sums.get(), kRounds, 2.0F, {3, 1});  // launches
  const auto sumOfThread = [](int thread) {
    const int mirrored = thread / kThreads * kThreads + kThreads - 1 - thread % kThreads;
    int sum = mirrored * (2 * (thread % 4) + 1);
    for (int round = 0; round < kRounds; ++round) sum = (sum ^ ((thread + round) * (thread + round))) + 7;
    return 3 * sum + 1;
  };
  expect(sums.values() == tabulate<int>(kBlocks * kThreads, sumOfThread));
  int count = 0;
  check(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  expect(count == 1);
}

__global__ void countUp(volatile int* counters, int limit) {
  for (int i = 1; i <= limit; ++i) counters[threadIdx.x] = i;  // counts up
}

// The result passes through two copies on its way to the host.
void copies() {
  constexpr int kLimit = 200'000;
  const OnDevice<int> counters(32);
  const OnDevice<int> copy(64);
  countUp<<<1, 32>>>(counters.get(), kLimit);
  check(cudaMemcpy(copy.get() + 8, counters.get(), 32 * sizeof(int), cudaMemcpyDeviceToDevice));
  expect(sumOf(copy.values()) == 32 * kLimit);
}

int main(int argc, char** argv) { return runCases(argc, argv, {{"loop", loop}, {"copies", copies}}); }
