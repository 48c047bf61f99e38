// A consumer on one stream reads what a producer on another writes, and nothing makes it wait. It nearly always works,
// because the consumer's stream is busy for longer than the producer takes.
#include <vector>

#include "kernels/support.cuh"

constexpr int kCount = 1024;

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void otherWork() {
  for (const Deadline done(5000); !done.passed();) {
  }
}

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

int main() {
  int* values = nullptr;
  int* doubled = nullptr;
  cudaStream_t producer = nullptr;
  cudaStream_t consumer = nullptr;
  cudaEvent_t produced = nullptr;
  check(cudaMalloc(&values, kCount * sizeof(int)));
  check(cudaMalloc(&doubled, kCount * sizeof(int)));
  check(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
  check(cudaEventCreate(&produced));

  produce<<<1, kCount, 0, producer>>>(values);
  check(cudaEventRecord(produced, producer));
  otherWork<<<1, 1, 0, consumer>>>();
  if (FIXED) check(cudaStreamWaitEvent(consumer, produced));
  consume<<<1, kCount, 0, consumer>>>(values, doubled);
  check(cudaDeviceSynchronize());

  std::vector<int> result(kCount);
  check(cudaMemcpy(result.data(), doubled, kCount * sizeof(int), cudaMemcpyDeviceToHost));
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) wrong += result[i] != 2 * (i + 1);
  std::printf("%d of %d values are wrong\n", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
