// A consumer on one stream reads what a producer on another writes, and nothing makes it wait. It nearly always works,
// because the consumer's stream is busy for longer than the producer takes.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

int main() {
  int* values = deviceInts();
  int* doubled = deviceInts();
  cudaStream_t producer = newStream();
  cudaStream_t consumer = newStream();
  cudaEvent_t produced = newEvent();

  produce<<<1, kCount, 0, producer>>>(values);
  check(cudaEventRecord(produced, producer));
  otherWork<<<1, 1, 0, consumer>>>();
  if (FIXED) check(cudaStreamWaitEvent(consumer, produced));
  consume<<<1, kCount, 0, consumer>>>(values, doubled);
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
