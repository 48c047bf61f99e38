// A plain copy is trusted to wait for a kernel, but that is on a non-blocking stream.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

int main() {
  int* values = deviceInts();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, FIXED ? cudaStreamDefault : cudaStreamNonBlocking));

  produce<<<1, kCount, 0, stream>>>(values);
  otherHostWork();
  std::vector<int> result(kCount);
  check(cudaMemcpy(result.data(), values, kBytes, cudaMemcpyDeviceToHost));
  return judge(result, [](int i) { return i + 1; });
}
