// Two blocks of a cluster swap values across a barrier whose arrival is relaxed.
#include "kernels/gallery/hopper/hopper.cuh"

constexpr int kWidth = kCount / 2;

__global__ void __cluster_dims__(2, 1, 1) swapHalves(int* values, int* swapped) {
  const unsigned own = blockIdx.x * kWidth + threadIdx.x;
  values[own] = static_cast<int>(own);
  __nanosleep(20'000);  // stands for other work
  if (FIXED) {
    __cluster_barrier_arrive();
  } else {
    __cluster_barrier_arrive_relaxed();
  }
  __cluster_barrier_wait();
  swapped[own] = values[own ^ kWidth];
}

int main() {
  int* swapped = deviceInts();
  swapHalves<<<2, kWidth>>>(deviceInts(), swapped);
  return judge(swapped, kCount, [](int i) { return i ^ kWidth; });
}
