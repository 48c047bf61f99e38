// Memory from a pool is freed in the order of one stream, while another may still read it.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

int main() {
  int* doubled = deviceInts();
  cudaStream_t owner = newStream();
  cudaStream_t side = newStream();
  cudaEvent_t produced = newEvent();
  cudaEvent_t consumed = newEvent();

  int* values = nullptr;
  check(cudaMallocAsync(&values, kBytes, owner));
  produce<<<1, kCount, 0, owner>>>(values);
  check(cudaEventRecord(produced, owner));
  check(cudaStreamWaitEvent(side, produced));
  consume<<<1, kCount, 0, side>>>(values, doubled);
  check(cudaEventRecord(consumed, side));

  otherWork<<<1, 1, 0, owner>>>();
  if (FIXED) check(cudaStreamWaitEvent(owner, consumed));
  check(cudaFreeAsync(values, owner));
  check(cudaMallocAsync(&values, kBytes, owner));
  check(cudaMemsetAsync(values, 0, kBytes, owner));
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
