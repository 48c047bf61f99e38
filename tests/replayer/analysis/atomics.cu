// Compiled for several architectures, and never run.
#include <cuda_fp16.h>

__device__ __noinline__ void addApart(float* sum) { atomicAdd(sum, 1.0F); }

extern "C" {
__global__ void addFloat(float* sum) { atomicAdd(sum, 1.0F); }
__global__ void addFloatAndKeep(float* sum) { sum[1] = atomicAdd(sum, 1.0F); }
__global__ void addDouble(double* sum) { atomicAdd(sum, 1.0); }
__global__ void addHalf(__half* sum, __half value) { atomicAdd(sum, value); }
__global__ void addShared(float* out) {
  __shared__ float sum;
  out[threadIdx.x] = atomicAdd(&sum, out[0]);
}
__global__ void addInteger(unsigned* count) { count[1] = atomicAdd(count, count[2]); }
__global__ void lock(int* word) { word[1] = atomicCAS(word, 0, 1); }
__global__ void countShared(unsigned* out) {
  __shared__ unsigned count;
  out[threadIdx.x] = atomicAdd(&count, out[0]);
}
__global__ void addInCall(float* sum) { addApart(sum); }
__global__ void publish(int* word) {
  word[1] = 1;
  __threadfence();
  *static_cast<volatile int*>(word) = 1;
}
__global__ void acquire(int* word) { asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(word[1]) : "l"(word)); }
__global__ void add(float* sum) { *sum += 1.0F; }
}
