// usage: quick_work rest|slow|hang. After many quick launches on the legacy stream and on another, it rests with no
// sync, or queues slow launches far ahead, or has a kernel that was quick wait for some seconds.
#include <string>
#include <thread>

#include "tests/gpu/programs/common.cuh"

__device__ void pass(unsigned long long nanoseconds) {
  const auto now = [] {
    unsigned long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const auto end = now() + nanoseconds; now() < end;) {
  }
}

__global__ void quick(unsigned long long nanoseconds) { pass(nanoseconds); }
__global__ void slow() { pass(200'000'000); }

int main(int count, char** words) {
  if (count != 2) return 2;
  const std::string mode = words[1];
  slow<<<1, 1>>>();
  check(cudaDeviceSynchronize());
  for (cudaStream_t stream : {cudaStream_t(), newStream()}) {
    for (int i = 0; i < 500; ++i) {
      quick<<<1, 1, 0, stream>>>(0);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  if (mode == "rest") std::this_thread::sleep_for(std::chrono::seconds(4));
  for (int i = 0; mode == "slow" && i < 20; ++i) slow<<<1, 1>>>();
  if (mode == "hang") quick<<<1, 1>>>(6'000'000'000);
  check(cudaDeviceSynchronize());
}
