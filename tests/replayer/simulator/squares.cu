// The tests know these line numbers.
__device__ inline void storeSquare(unsigned* words, unsigned index) {
  const unsigned square = index * index;
  __syncthreads();
  words[index] = square;
}

extern "C" __global__ void k(unsigned* words) { storeSquare(words, blockIdx.x * blockDim.x + threadIdx.x); }

extern "C" __global__ void stray(volatile unsigned* words) {
  words[1] = words[0];
  words[2000] = 1;
  words[2] = 2;
}

extern "C" __global__ void features(unsigned* words) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.fence.sync.aligned;");
  words[0] = 1;
#endif
}
