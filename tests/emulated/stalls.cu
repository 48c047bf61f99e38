// Kernels that are slow, and kernels that never end, for the CPU engine to tell apart. Name one case; most would hang a
// GPU.
#include <thread>

#include "tests/emulated/cases.cuh"

int* words(int count = 64) {
  int* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(int)));
  check(cudaMemset(values, 0, count * sizeof(int)));
  return values;
}

template <auto Kernel, int Blocks, int Threads>
void run() {
  Kernel<<<Blocks, Threads>>>(words());
  check(cudaDeviceSynchronize());
}

// While the second warp waits for it.
__global__ void computeForLong(int* done) {
  unsigned state = 1;
  while (threadIdx.x == 32 && *static_cast<volatile int*>(done) == 0) {
  }
  if (threadIdx.x != 0) return;
  for (int i = 0; i < 6'000'000; ++i) state = state * 1664525 + 1013904223 + (state >> 7);
  atomicExch(done, static_cast<int>(state | 1));
}

// Its registers come round again and again: only memory counts.
__global__ void countInMemory(int* counter) {
  __shared__ volatile int turns;
  if (threadIdx.x == 0) turns = 0;
  __syncthreads();
  while (turns < 20'000) {
    __syncthreads();
    if (threadIdx.x == 0) turns = turns + 1;
    __syncthreads();
  }
  if (threadIdx.x == 0) *counter = turns;
}

// Each backs off if it finds the other's lock taken. Only a perfectly even pace keeps that up.
__global__ void backOff(int* locks) {
  if (threadIdx.x % 32 != 0) return;
  const unsigned own = threadIdx.x / 32;
  for (bool won = false; !won;) {
    atomicExch(&locks[own], 1);
    __nanosleep(10);
    won = atomicAdd(&locks[1 - own], 0) == 0;
    __nanosleep(10);
    atomicExch(&locks[own], 0);
    __nanosleep(10);
  }
}

// The same, for a lock that nobody will ever give back.
__global__ void backOffForEver(int* locks) {
  while (true) {
    atomicExch(&locks[0], 1);
    if (atomicCAS(&locks[1], 1, 2) == 1) return;
    __nanosleep(10);
    atomicExch(&locks[0], 0);
  }
}

__global__ void reduceForEver(int* values) {
  __shared__ int parts[2];
  for (int flip = 0; parts[0] + parts[1] != 7 || flip == 0; flip = 1 + flip % 2) {
    __syncthreads();
    parts[threadIdx.x / 32] = flip + values[0];
    __syncthreads();
  }
}

__global__ void countSpins(int* flag) {
  long long spins = 0;
  while (*static_cast<volatile int*>(flag) == 0) ++spins;
  flag[1] = static_cast<int>(spins >> 20);
}

__global__ void leaveLanesBehind(int* flag) {
  if (threadIdx.x < 16) {
    asm volatile("bar.sync 1, 32;");
  } else {
    flag[threadIdx.x] = __shfl_sync(~0U, flag[0], 0);
  }
}

__global__ void meetFromTwoLines(int* values) {
  if (threadIdx.x < 32) {
    values[threadIdx.x] = 1;
    asm volatile("bar.sync 0; // one line");
  } else {
    asm volatile("bar.sync 0; // the other line");
    values[threadIdx.x] = 2;
  }
}

__global__ void awaitFlag(int* flag) {
  while (*static_cast<volatile int*>(flag) == 0) {
  }
}

__global__ void setFlag(int* flag) { atomicExch(flag, 1); }

void hostAnswersLate() {
  int* flag = nullptr;
  check(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  *flag = 0;
  std::thread answer([flag] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    *static_cast<volatile int*>(flag) = 1;
  });
  awaitFlag<<<1, 1>>>(flag);
  check(cudaDeviceSynchronize());
  answer.join();
}

void laterKernelAnswers() {
  int* flag = words();
  check(cudaDeviceSynchronize());
  awaitFlag<<<1, 1, 0, newStream()>>>(flag);
  setFlag<<<1, 1, 0, newStream()>>>(flag);
  check(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  expect(argc == 2);
  return runCases(argc, argv,
                  {{"computes", run<computeForLong, 1, 64>},
                   {"counts", run<countInMemory, 1, 64>},
                   {"backs-off", run<backOff, 1, 64>},
                   {"host-answers", hostAnswersLate},
                   {"kernel-answers", laterKernelAnswers},
                   {"livelock", run<backOffForEver, 1, 1>},
                   {"barrier-loop", run<reduceForEver, 1, 64>},
                   {"spins", run<countSpins, 1, 1>},
                   {"lanes", run<leaveLanesBehind, 1, 32>},
                   {"unanswered", run<awaitFlag, 3, 40>},
                   {"two-lines", run<meetFromTwoLines, 1, 64>}});
}
