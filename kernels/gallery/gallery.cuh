// What the gallery's programs share. Each has one bug, which -DFIXED=1 mends, and checks its own result.
#pragma once

#include <unistd.h>

#include <vector>

#include "kernels/support.cuh"

constexpr int kCount = 1024;
constexpr std::size_t kBytes = kCount * sizeof(int);

// These two stand for whatever usually keeps one side busy for long enough to hide the bug.
// NOLINTNEXTLINE(misc-definitions-in-headers): each program is one file
__global__ void otherWork() {
  for (const Deadline done(5000); !done.passed();) {
  }
}

inline void otherHostWork() { usleep(30'000); }

inline int* deviceInts(int count = kCount) {
  int* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(int)));
  check(cudaMemset(values, 0, count * sizeof(int)));
  check(cudaDeviceSynchronize());
  return values;
}

inline cudaEvent_t newEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return event;
}

// The program's status.
template <class Expected>
int judge(const std::vector<int>& values, Expected expected) {
  int wrong = 0;
  for (int i = 0; i < static_cast<int>(values.size()); ++i) wrong += values[i] != expected(i);
  std::printf("%d of %zu values are wrong\n", wrong, values.size());
  return wrong == 0 ? 0 : 1;
}

template <class Expected>
int judge(const int* onDevice, int count, Expected expected) {
  std::vector<int> values(count);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(values.data(), onDevice, count * sizeof(int), cudaMemcpyDeviceToHost));
  return judge(values, expected);
}
