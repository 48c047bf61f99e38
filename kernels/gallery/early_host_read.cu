// The host reads a download before any sync covers it. On a GPU, record this with --host-reads on.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

int main() {
  int* values = deviceInts();
  int* landed = nullptr;
  check(cudaMallocHost(&landed, kBytes));
  cudaStream_t stream = newStream();

  produce<<<1, kCount, 0, stream>>>(values);
  check(cudaMemcpyAsync(landed, values, kBytes, cudaMemcpyDeviceToHost, stream));
  otherHostWork();
  if (FIXED) check(cudaStreamSynchronize(stream));
  std::vector<int> result(kCount);
  for (int i = 0; i < kCount; ++i) result[i] = static_cast<volatile int*>(landed)[i];
  check(cudaStreamSynchronize(stream));
  return judge(result, [](int i) { return i + 1; });
}
