// cudaMemset returns before it is done, and a non-blocking stream does not wait for it.
#include "kernels/gallery/gallery.cuh"

constexpr int kBins = 16;

__global__ void tally(int* bins) { atomicAdd(&bins[threadIdx.x % kBins], 1); }

int main() {
  int* bins = deviceInts(kBins);
  cudaStream_t stream = newStream();

  check(FIXED ? cudaMemsetAsync(bins, 0, kBins * sizeof(int), stream) : cudaMemset(bins, 0, kBins * sizeof(int)));
  otherWork<<<1, 1, 0, stream>>>();
  tally<<<1, kCount, 0, stream>>>(bins);
  return judge(bins, kBins, [](int) { return kCount / kBins; });
}
