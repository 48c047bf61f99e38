// Takes the place of hand_over.cu, for the checks of values. The fake GPU still does what that kernel does.
extern "C" __global__ void storeAlike(unsigned* sums) {
  __shared__ unsigned tile[64];
  if (FIXED || threadIdx.x < 60) tile[threadIdx.x] = sums[1024 + threadIdx.x];
  __syncthreads();
  sums[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x] + 1;
}
