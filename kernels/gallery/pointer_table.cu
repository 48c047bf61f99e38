// A missing wait that no parameter gives away: the consumer finds its input through a table in device memory.
#include "kernels/gallery/gallery.cuh"

__global__ void produce(int* values) { values[threadIdx.x] = static_cast<int>(threadIdx.x) + 1; }

__global__ void consume(int* const* table) { table[1][threadIdx.x] = 2 * table[0][threadIdx.x]; }

int main() {
  int* values = deviceInts();
  int* doubled = deviceInts();
  int* const pointers[] = {values, doubled};
  int** table = nullptr;
  check(cudaMalloc(&table, sizeof pointers));
  cudaStream_t producer = newStream();
  cudaStream_t consumer = FIXED ? producer : newStream();
  check(cudaMemcpyAsync(static_cast<void*>(table), static_cast<const void*>(pointers), sizeof pointers,
                        cudaMemcpyHostToDevice, consumer));

  produce<<<1, kCount, 0, producer>>>(values);
  otherWork<<<1, 1, 0, consumer>>>();
  consume<<<1, kCount, 0, consumer>>>(table);
  return judge(doubled, kCount, [](int i) { return 2 * (i + 1); });
}
