// The host fills one pinned buffer with batch after batch, and does not wait for the upload of the last.
#include "kernels/gallery/gallery.cuh"

constexpr int kBatches = 3;

__global__ void accumulate(const int* batch, int* sums) { sums[threadIdx.x] += batch[threadIdx.x]; }

int main() {
  int* batch = deviceInts();
  int* sums = deviceInts();
  int* staging = nullptr;
  check(cudaMallocHost(&staging, kBytes));
  cudaStream_t stream = newStream();
  cudaEvent_t uploaded = newEvent();

  for (int number = 1; number <= kBatches; ++number) {
    if (FIXED) check(cudaEventSynchronize(uploaded));
    for (int i = 0; i < kCount; ++i) staging[i] = number * (i + 1);
    check(cudaMemcpyAsync(batch, staging, kBytes, cudaMemcpyHostToDevice, stream));
    check(cudaEventRecord(uploaded, stream));
    accumulate<<<1, kCount, 0, stream>>>(batch, sums);
    otherHostWork();
  }
  return judge(sums, kCount, [](int i) { return kBatches * (kBatches + 1) / 2 * (i + 1); });
}
