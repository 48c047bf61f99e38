#pragma once

#include <cstdio>
#include <cstdlib>

// Ends the program unless a call to the runtime, the driver or a CUDA library succeeded.
template <class Result>
void check(Result result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (static_cast<int>(result) == 0) return;
  std::fprintf(stderr, "%s:%d: error %d\n", file, line, static_cast<int>(result));
  std::exit(2);
}

inline cudaStream_t newStream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

__device__ __forceinline__ unsigned long long globalNanoseconds() {
  unsigned long long nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// Lets a kernel that waits for something end itself all the same.
class Deadline {
 public:
  __device__ explicit Deadline(unsigned long long microseconds) : end_(globalNanoseconds() + microseconds * 1000) {}
  __device__ bool passed() const { return globalNanoseconds() > end_; }

 private:
  unsigned long long end_;
};
