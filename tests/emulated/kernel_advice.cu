// `kernel_advice NAME [fixed]`: kernels whose report is easy to get wrong. Without the second word each has a bug. The
// tests know a line by the comment at its end.
#include <map>
#include <string>

#include "kernels/gallery/gallery.cuh"

// The thread that clears the limit races with the lanes beside it first, and with other warps later.
__global__ void widestPair(int* data, bool fixed) {
  __shared__ int limit;
  if (threadIdx.x == 1) limit = 40;
  __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = min(limit, threadIdx.x);
  if (fixed) __syncthreads();
  if (threadIdx.x == 1) {  // widestPair: fix
    limit = 0;
  }
  __syncthreads();
  data[256 + blockIdx.x * 64 + threadIdx.x] = limit;
}

__device__ __forceinline__ int mirrored(const int* slots) {
  return slots[63 - threadIdx.x];  // mirrored: read
}

__device__ __noinline__ int mirror(int value, int* slots) {
  slots[threadIdx.x] = value;  // mirror: write
  __syncthreads();
  return mirrored(slots);  // mirror: read
}

__global__ void twoMisuses(int* data, bool fixed) {
  __shared__ int slots[64];
  int value = mirror(static_cast<int>(threadIdx.x), slots);  // twoMisuses: first
  if (fixed) __syncthreads();
  value = mirror(value + 1, slots);  // twoMisuses: second
  __syncthreads();
  value = mirror(value * 3, slots);  // twoMisuses: third
  if (fixed) __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = mirror(value + 5, slots);  // twoMisuses: fourth
}

__global__ void twoTiles(int* data, bool fixed) {
  __shared__ int left[64];
  __shared__ int right[64];
  int sum = 0;
  for (int turn = 0; turn < 4; ++turn) {
    left[threadIdx.x] = turn;  // twoTiles: fix
    right[threadIdx.x] = turn * 2;
    __syncthreads();
    sum += left[63 - threadIdx.x];
    sum += right[threadIdx.x ^ 32];
    if (fixed) __syncthreads();
  }
  data[blockIdx.x * 64 + threadIdx.x] = sum;
}

// The compiler makes one load of the two, and gives it no line.
__global__ void mergedLoads(int* data, bool fixed) {
  __shared__ int slots[128];
  slots[threadIdx.x] = slots[64 + threadIdx.x] = 3;
  if (fixed) __syncthreads();
  int value = 0;
  if (data[1000] == 0) {
    data[256 + blockIdx.x * 64 + threadIdx.x] = 1;
    value = slots[63 - threadIdx.x];
  } else {
    atomicAdd(&data[1001], 1);
    value = slots[127 - threadIdx.x];
  }
  data[blockIdx.x * 64 + threadIdx.x] = value;  // mergedLoads: use
}

// A barrier inside the branch would hang, so none is advised there.
__global__ void insideBranch(int* data, bool fixed) {
  __shared__ int slots[64];
  if (threadIdx.x < 48) {
    slots[threadIdx.x] = 1;
    data[blockIdx.x * 64 + threadIdx.x] = slots[fixed ? threadIdx.x : 47 - threadIdx.x];
  }
}

__global__ void plainCount(int* data, bool fixed) {
  __shared__ int counts[2];
  if (threadIdx.x < 2) counts[threadIdx.x] = 0;
  __syncthreads();
  if (fixed) {
    atomicAdd(&counts[threadIdx.x % 2], 1);
  } else {
    counts[threadIdx.x % 2] += 1;  // plainCount: update
  }
  __syncthreads();
  if (threadIdx.x < 2) data[blockIdx.x * 2 + threadIdx.x] = counts[threadIdx.x];
}

__device__ int relaxedLoad(const int* flag) {
  int value = 0;
  asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

__device__ int acquireLoad(const int* flag) {
  int value = 0;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

__device__ void relaxedStore(int* flag, int value) {
  asm volatile("st.relaxed.gpu.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

__device__ void releaseStore(int* flag, int value) {
  asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

// A later store carries a release on if it is the releasing thread's own, and not if it is another's.
__global__ void laterStore(int* data, bool fixed) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    data[1] = 5;
    releaseStore(data, 1);
    if (fixed) relaxedStore(data, 2);
  } else if (blockIdx.x == 1 && !fixed) {
    while (relaxedLoad(data) != 1) {
    }
    relaxedStore(data, 2);
  } else if (blockIdx.x == 2) {
    while (acquireLoad(data) != 2) {
    }
    data[2] = data[1];
  }
}

// An acquire covers the thread's earlier reads of the same flag, and not those of another.
__global__ void laterAcquire(int* data, bool fixed) {
  if (threadIdx.x != 0 || blockIdx.x > 1) return;
  if (blockIdx.x == 0) {
    data[1] = 5;
    releaseStore(data, 1);
    return;
  }
  while (relaxedLoad(data) != 1) {
  }
  relaxedStore(data, 2);
  const int seen = acquireLoad(fixed ? data : data + 3);
  data[2] = data[1] + seen;
}

// The blocks add to one row in turn. One thread passes the turn on, while the others may still be adding.
__global__ void earlyRelease(int* data, bool fixed) {
  const int turn = static_cast<int>(blockIdx.x);
  while (threadIdx.x == 0 && acquireLoad(data) != turn) {
  }
  __syncthreads();
  data[64 + threadIdx.x] += turn;
  if (fixed) __syncthreads();
  if (threadIdx.x == 0) releaseStore(data, turn + 1);  // earlyRelease: fix
}

// Lanes that trust each other's pace, behind many atomics that are right.
__global__ void lanesBehindAtomics(int* data, bool fixed) {
  volatile __shared__ int sums[32];
#pragma unroll
  for (int i = 0; i < 60; ++i) atomicAdd(&data[100 + i], 1);
  if (threadIdx.x >= 32) return;
  sums[threadIdx.x] = static_cast<int>(threadIdx.x);
  __syncwarp();
#pragma unroll
  for (unsigned half = 16; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] = sums[threadIdx.x] + sums[threadIdx.x + half];  // byLanes: sum
    if (fixed) __syncwarp();
  }
  if (threadIdx.x == 0) data[blockIdx.x] = sums[0];
}

// The next four are right, and their outputs follow the order of their atomics.
__device__ void keep(int* data, int item) {
  data[16 + atomicAdd(data, 1)] = item;  // filter: order
}

__global__ void filter(int* data, bool /*fixed*/) {
  if (threadIdx.x % 3 == 0) keep(data, static_cast<int>(blockIdx.x * 64 + threadIdx.x));
}

__global__ void workQueue(int* data, bool /*fixed*/) {
  for (int job = 0; (job = atomicAdd(data, 1)) < 500;) {  // workQueue: order
    data[16 + job] = static_cast<int>(blockIdx.x * 64 + threadIdx.x);
  }
}

__global__ void lockedList(int* data, bool /*fixed*/) {
  if (threadIdx.x % 32 != 0) return;
  while (atomicCAS(data, 0, 1) != 0) {  // lockedList: order
  }
  __threadfence();
  data[16 + data[1]++] = static_cast<int>(blockIdx.x * 64 + threadIdx.x);
  __threadfence();
  atomicExch(data, 0);
}

__global__ void linkedList(int* data, bool /*fixed*/) {
  const int self = static_cast<int>(blockIdx.x * 64 + threadIdx.x);
  data[16 + self] = atomicExch(data, self);  // linkedList: order
}

__device__ void countBlock(int* total, bool fixed) {
  if (threadIdx.x != 0) return;
  if (fixed) {
    atomicAdd(total, 1);
  } else {
    relaxedStore(total, relaxedLoad(total) + 1);
  }
}

__global__ void lostUpdate(int* data, bool fixed) { countBlock(&data[8], fixed); }

__global__ void filterAndLostUpdate(int* data, bool fixed) {
  keep(data, static_cast<int>(blockIdx.x * 64 + threadIdx.x));
  countBlock(&data[8], fixed);
}

// Kernels whose names are joined by a comma run one after the other, and those joined by a plus side by side.
int main(int count, char** words) {
#define NAMED(kernel) {#kernel, kernel}
  const std::map<std::string, void (*)(int*, bool)> kernels = {
      NAMED(widestPair),  NAMED(twoMisuses), NAMED(twoTiles),     NAMED(mergedLoads),        NAMED(insideBranch),
      NAMED(plainCount),  NAMED(laterStore), NAMED(laterAcquire), NAMED(lanesBehindAtomics), NAMED(filter),
      NAMED(workQueue),   NAMED(lockedList), NAMED(linkedList),   NAMED(lostUpdate),         NAMED(filterAndLostUpdate),
      NAMED(earlyRelease)};
  int* data = deviceInts();
  cudaStream_t stream = newStream();
  std::string rest = words[1];
  for (std::size_t end = 0; end != std::string::npos; rest.erase(0, end + 1)) {
    end = rest.find_first_of(",+");
    kernels.at(rest.substr(0, end))<<<4, 64, 0, stream>>>(data, count > 2);
    if (end != std::string::npos && rest[end] == '+') stream = newStream();
  }
  check(cudaDeviceSynchronize());
  std::vector<int> result(kCount);
  check(cudaMemcpy(result.data(), data, kBytes, cudaMemcpyDeviceToHost));
}
