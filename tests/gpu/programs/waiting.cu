// Kernels that do not end alone. With an argument, the host's flag is hidden from the recorder, so replay hangs.
#include <chrono>
#include <thread>

#include "tests/gpu/programs/common.cuh"

namespace {

__device__ volatile unsigned* hiddenFlag;

__global__ void await(const volatile unsigned* flag, unsigned* seen) {
  if (flag == nullptr) flag = hiddenFlag;
  for (const Deadline giveUp(5'000'000); *flag == 0 && !giveUp.passed();) {
  }
  *seen = *flag;
}

__global__ void raise(volatile unsigned* flag) { *flag = 7; }

}  // namespace

int main(int count, char** /*arguments*/) {
  unsigned* words = deviceRamp<unsigned>(3);
  unsigned* mapped = nullptr;
  cudaStream_t waiter = newStream();
  cudaStream_t raiser = newStream();
  check(cudaHostAlloc(&mapped, sizeof *mapped, cudaHostAllocMapped));
  check(cudaMemcpyToSymbol(hiddenFlag, static_cast<void*>(&mapped), sizeof(void*)));
  raise<<<1, 1>>>(words);  // loading it later would wait for the kernel that waits for it
  check(cudaMemset(words, 0, sizeof *words));
  check(cudaDeviceSynchronize());

  await<<<1, 1, 0, waiter>>>(words, words + 1);
  raise<<<1, 1, 0, raiser>>>(words);
  check(cudaDeviceSynchronize());

  *mapped = 0;
  await<<<1, 1, 0, waiter>>>(count > 1 ? nullptr : mapped, words + 2);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  *static_cast<volatile unsigned*>(mapped) = 9;
  check(cudaDeviceSynchronize());
  showDevice("seen", words, 3);
}
