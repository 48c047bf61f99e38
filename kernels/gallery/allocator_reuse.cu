// A caching allocator takes a block back as soon as the host is done with it, and hands it out again while another
// stream may still read it. The block beside it, in the same allocation and cache line, is used without harm.
#include "kernels/gallery/gallery.cuh"

constexpr int kBlock = 1001;

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(const int* values, int* doubled) { doubled[threadIdx.x] = 2 * values[threadIdx.x]; }

__global__ void scribble(int* values) { values[threadIdx.x] = -1; }

int main() {
  int* arena = deviceInts(2 * kBlock);
  int* doubled = deviceInts();
  cudaStream_t owner = newStream();
  cudaStream_t side = newStream();
  cudaEvent_t produced = newEvent();
  cudaEvent_t consumed = newEvent();

  produce<<<1, kBlock, 0, owner>>>(arena);
  check(cudaEventRecord(produced, owner));
  check(cudaStreamWaitEvent(side, produced));
  consume<<<1, kBlock, 0, side>>>(arena, doubled);
  check(cudaEventRecord(consumed, side));

  scribble<<<1, kBlock, 0, owner>>>(arena + kBlock);
  otherWork<<<1, 1, 0, owner>>>();
  if (FIXED) check(cudaStreamWaitEvent(owner, consumed));
  scribble<<<1, kBlock, 0, owner>>>(arena);
  return judge(doubled, kBlock, [](int i) { return 2 * (i + 1); });
}
