// The kernels of hand_over.cc that have PTX. tests/fake_driver/kernels.cc has what they do on the fake GPU.
#include <cuda/ptx>

constexpr unsigned kWidth = 64;

__device__ unsigned counter[4];

// Rows that lie a period apart are added up. The period comes through two pointers and a variable.
template <bool IsAtomic>
__device__ __forceinline__ void addRow(const unsigned* const* table, unsigned* totals) {
  const unsigned period = **table + counter[1];
  unsigned* total = totals + blockIdx.x % period * kWidth + threadIdx.x;
  if (IsAtomic) {
    atomicAdd(total, blockIdx.x + 1);
  } else {
    *total += blockIdx.x + 1;  // the race
  }
}

extern "C" __global__ void addRows(const unsigned* const* table, unsigned* totals) { addRow<false>(table, totals); }

extern "C" __global__ void addRowsAtomically(const unsigned* const* table, unsigned* totals) {
  addRow<true>(table, totals);
}

// The last block waits for the middle one.
extern "C" __global__ void awaitMiddle(unsigned* flag) {
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x / 2) atomicExch(flag, 1);
  while (blockIdx.x == gridDim.x - 1 && *static_cast<volatile unsigned*>(flag) == 0) {
  }
}

extern "C" __global__ void storeAlike(unsigned* flag) { *flag = 1; }

// The second warp repeats the loads of the first. In the last block it may store too, though only what changes nothing.
template <bool SpareWarpStores>
__device__ __forceinline__ void doubleInPlace(unsigned* values) {
  unsigned* own = values + blockIdx.x * 32 + threadIdx.x % 32;
  unsigned value = 0;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(own));
  if (threadIdx.x < 32) *own = 2 * value;
  if (SpareWarpStores && threadIdx.x >= 32 && blockIdx.x == gridDim.x - 1) own[1024] = value;
}

extern "C" __global__ void spareWarpIdles(unsigned* values) { doubleInPlace<false>(values); }

extern "C" __global__ void spareWarpStores(unsigned* values) { doubleInPlace<true>(values); }

// Both warps store to shared memory at once, and then the kernel goes on for very long.
extern "C" __global__ void raceAndSpin(unsigned* sink) {
  __shared__ unsigned slots[32];
  slots[threadIdx.x % 32] = threadIdx.x;
  __syncthreads();
  unsigned state = slots[0];
  for (unsigned long long turn = 0; turn < 1ULL << 40; ++turn) state = state * state + 1;
  if (state == 0) *sink = state;
}

// One copy of 1 KiB, which starts just below each multiple of 256 KiB in turn.
extern "C" __global__ void copyAcross(unsigned char* bytes) {
  __shared__ alignas(128) uint4 zeros[kWidth];
  zeros[threadIdx.x] = {};
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
  __syncthreads();
  for (unsigned chunk = 1; threadIdx.x == 0 && chunk <= 4; ++chunk) {
    cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, bytes + (chunk << 18) - 512, zeros,
                             sizeof zeros);
    cuda::ptx::cp_async_bulk_commit_group();
    cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>());
  }
}

// The texture says where each thread stores.
extern "C" __global__ void scatter(unsigned* slots, cudaTextureObject_t places) {
  slots[tex3D<unsigned>(places, threadIdx.x, 0, 0)] = threadIdx.x;
}
