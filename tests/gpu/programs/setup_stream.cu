// A side stream has work at the start and at the end. In between one stream is alone, while a kernel on the other
// waits.
#include "tests/gpu/programs/common.cuh"

namespace {

__global__ void await(const volatile unsigned* flag) {
  for (const Deadline giveUp(4'000'000); *flag == 1 && !giveUp.passed();) {
  }
}

}  // namespace

int main() {
  unsigned* words = deviceRamp<unsigned>(3);
  cudaStream_t own = newStream();
  cudaStream_t side = newStream();
  mix<<<1, 1, 0, own>>>(words + 2, 0);  // loading it later would wait for the kernel that waits for it
  await<<<1, 1, 0, side>>>(words);
  for (unsigned i = 1; i <= 6000; ++i) {
    mix<<<1, 1, 0, own>>>(words + 2, i);
    if (i % 500 == 0) check(cudaStreamSynchronize(own));
  }
  if (cudaStreamQuery(side) != cudaErrorNotReady) return 3;
  mix<<<1, 1, 0, own>>>(words, 0);
  for (unsigned i = 0; i < 100; ++i) mix<<<1, 1, 0, side>>>(words + 1, i);
  check(cudaDeviceSynchronize());
  showDevice("words", words, 3);
}
