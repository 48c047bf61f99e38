// The rules of asynchronous copies, products, barriers and masks: pipelines KERNEL [fixed]. A comment with the kernel's
// name marks a line that its finding must have. Those with no such comment are correct either way.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <map>
#include <string>

#include "kernels/gallery/hopper/hopper.cuh"

#define CLUSTER __cluster_dims__(2, 1, 1)

__device__ void syncCluster() { cooperative_groups::this_cluster().sync(); }

__device__ unsigned inOtherBlock(const void* pointer) {
  unsigned mapped = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(inShared(pointer)), "r"(blockIdx.x ^ 1));
  return mapped;
}

__device__ void awaitCluster(Barrier& barrier) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(
          inShared(&barrier))
      : "memory");
}

__device__ void initialiseInCluster(Barrier& barrier) {
  if (threadIdx.x == 0) initialise(barrier, 1);
  syncCluster();
}

__global__ void smallCopy(int* values, int* results, bool fixed) {
  __shared__ int tile[32];
  __pipeline_memcpy_async(tile + threadIdx.x, values + threadIdx.x, sizeof(int));
  __pipeline_commit();
  if (fixed) __pipeline_wait_prior(0);
  results[threadIdx.x] = tile[threadIdx.x];  // smallCopy
}

// Without .noinc, the copies only keep the phase from ending.
__global__ void smallCopyOnBarrier(int* values, int* results, bool fixed) {
  __shared__ int tile[32];
  __shared__ Barrier full;
  if (threadIdx.x == 0) initialise(full, 32);
  __syncthreads();
  __pipeline_memcpy_async(tile + threadIdx.x, values + threadIdx.x, sizeof(int));
  if (fixed) asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(inShared(&full)) : "memory");
  arrive(full);
  await(full, 0);
  results[threadIdx.x] = tile[31 - threadIdx.x];  // smallCopyOnBarrier
}

__global__ void readsAwaited(int* values, int* results, bool fixed) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = -1;
  fenceProxy();
  __syncthreads();
  if (threadIdx.x == 0) storeTile(values, tile, sizeof tile);
  awaitStoresRead();
  if (fixed) awaitStores();
  __syncthreads();
  results[threadIdx.x] = values[threadIdx.x];  // readsAwaited
}

__global__ void refill(int* values, int* results, bool fixed) {
  __shared__ alignas(16) int tile[32];
  __shared__ Barrier full;
  if (threadIdx.x == 0) initialise(full, 1);
  for (int turn = 0; turn < 2; ++turn) {
    __syncthreads();
    if (threadIdx.x == 0) loadTile(tile, values + 32 * turn, sizeof tile, full);
    await(full, turn);
    results[threadIdx.x] += tile[threadIdx.x];  // refill
    if (fixed) fenceProxy();
  }
}

__global__ void libraryRefill(int* values, int* results, bool /*fixed*/) {
  __shared__ alignas(16) int tile[32];
  __shared__ std::uint64_t word;
  auto& full = reinterpret_cast<cuda::barrier<cuda::thread_scope_block>&>(word);
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&full, 32);
  for (int turn = 0; turn < 2; ++turn) {
    block.sync();
    cuda::memcpy_async(block, tile, values + 32 * turn, cuda::aligned_size_t<16>(sizeof tile), full);
    full.arrive_and_wait();
    results[threadIdx.x] += tile[threadIdx.x];
  }
}

__global__ void globalProxy(int* values, int* results, bool fixed) {
  __shared__ alignas(16) int tile[32];
  __shared__ Barrier full;
  if (threadIdx.x == 0) initialise(full, 1);
  values[threadIdx.x] = -1;  // globalProxy
  fenceProxy();
  if (fixed) asm volatile("fence.proxy.async.global;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) loadTile(tile, values, sizeof tile, full);
  await(full, 0);
  results[threadIdx.x] = tile[threadIdx.x];
}

__global__ void accumulators(int* /*values*/, int* results, bool fixed) {
  __shared__ alignas(128) unsigned short tile[128];
  tile[threadIdx.x] = 0x0101;
  fenceProxy();
  __syncthreads();
  int sums[4] = {};
  addUp(sums, tile);
  if (fixed) awaitProducts(sums);
  results[threadIdx.x] = sums[0] + sums[3];  // accumulators
}

// One warp's wait covers the product of all four.
__global__ void oneWarpWaits(int* /*values*/, int* results, bool /*fixed*/) {
  __shared__ alignas(128) unsigned short tile[128];
  tile[threadIdx.x] = 0x0101;
  fenceProxy();
  __syncthreads();
  int sums[4] = {};
  addUp(sums, tile);
  awaitProducts(sums);
  tile[threadIdx.x] = 0;
  results[threadIdx.x] = sums[0];
}

__global__ void CLUSTER asyncStore(int* /*values*/, int* results, bool fixed) {
  __shared__ int inbox;
  __shared__ Barrier full;
  initialiseInCluster(full);
  expectBytes(full, sizeof inbox);
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], 5, [%1];" ::"r"(inOtherBlock(&inbox)),
               "r"(inOtherBlock(&full))
               : "memory");
  if (fixed) await(full, 0);
  syncCluster();
  results[blockIdx.x] = *static_cast<volatile int*>(&inbox);  // asyncStore
  await(full, 0);
}

__global__ void CLUSTER relaxedArrival(int* values, int* results, bool fixed) {
  __shared__ Barrier ready;
  initialiseInCluster(ready);
  values[blockIdx.x] = -1;
  if (fixed) asm volatile("fence.acq_rel.cluster;" ::: "memory");
  asm volatile("mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%0];" ::"r"(inOtherBlock(&ready)) : "memory");
  awaitCluster(ready);
  results[blockIdx.x] = values[blockIdx.x ^ 1];  // relaxedArrival
}

__global__ void CLUSTER narrowWait(int* values, int* results, bool fixed) {
  __shared__ Barrier ready;
  initialiseInCluster(ready);
  values[blockIdx.x] = -1;
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(inOtherBlock(&ready)) : "memory");
  await(ready, 0);
  if (fixed) awaitCluster(ready);
  results[blockIdx.x] = values[blockIdx.x ^ 1];  // narrowWait
}

// The fence covers the barrier's initialisation, and with the second, shared memory. An arrival of a block's scope
// orders reads.
__global__ void CLUSTER restrictedFences(int* /*values*/, int* results, bool fixed) {
  __shared__ int own;
  __shared__ Barrier done;
  initialise(done, 1);
  own = 1;
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  if (fixed) asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
  results[blockIdx.x] =
      *cooperative_groups::this_cluster().map_shared_rank(&own, blockIdx.x == 0 ? 1 : 0);  // restrictedFences
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(inOtherBlock(&done)) : "memory");
  await(done, 0);
  *static_cast<volatile int*>(&own) = 2;
}

// Block 0 stays long enough, but only by chance.
__global__ void CLUSTER endedBlock(int* /*values*/, int* results, bool fixed) {
  __shared__ int own;
  own = 1;
  syncCluster();
  if (blockIdx.x == 0) __nanosleep(1000);
  if (blockIdx.x == 1) *results = *cooperative_groups::this_cluster().map_shared_rank(&own, 0);  // endedBlock
  if (!fixed) return;
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
}

__global__ void absentLane(int* values, int* results, bool fixed) {
  int value = values[threadIdx.x];
  if (threadIdx.x < 20) value += __shfl_xor_sync(fixed ? 0xfffffU : ~0U, value, 1);  // absentLane
  results[threadIdx.x] = value;
}

// Threads may store and return, before a barrier or a shuffle, and from a loop.
__global__ void earlyReturns(int* values, int* results, bool /*fixed*/) {
  __shared__ int tile[128];
  if (threadIdx.x >= 100) {
    results[threadIdx.x] = 0;
    return;
  }
  for (int turn = 0;; ++turn) {
    tile[threadIdx.x] = turn;
    if (turn > values[threadIdx.x / 32]) break;
    __syncthreads();
    if (turn == 2) {
      results[threadIdx.x] = __shfl_xor_sync(~0U, tile[threadIdx.x], 1);
      return;
    }
  }
}

// The compiler makes one store of the two, and gives it the line of the second.
__global__ void mergedStores(int* values, int* results, bool /*fixed*/) {
  __shared__ int tile[64];
  const int thread = static_cast<int>(threadIdx.x);
  const int value = values[thread];
  if (thread >= 40) {
    results[thread] = 0;
    return;
  }
  tile[thread] = value;
  __syncthreads();
  results[thread] = tile[39 - thread];
}

// Here not even the line table differs from that of a barrier in a branch.
__global__ void equalStores(int* values, int* results, bool /*fixed*/) {
  __shared__ int tile[64];
  const int thread = static_cast<int>(threadIdx.x);
  int value = values[thread];
  if (thread >= 40) {
    results[thread] = value;
    return;
  }
  tile[thread] = value;
  __syncthreads();
  value += tile[39 - thread];
  results[thread] = value;
}

// One lane of each warp acquires, and tells the others by a shuffle.
__global__ void wideTile(int* values, int* results, bool /*fixed*/) {
  namespace groups = cooperative_groups;
  const auto tile = groups::tiled_partition<64>(groups::this_thread_block());
  results[threadIdx.x] = groups::reduce(tile, values[threadIdx.x], groups::plus<int>());
}

__global__ void doubleBuffer(int* values, int* results, bool fixed) {
  __shared__ int tiles[2][64];
  int sum = 0;
  __pipeline_memcpy_async(&tiles[0][threadIdx.x], values + threadIdx.x, sizeof(int));
  __pipeline_commit();
  for (int turn = 0; turn < 4; ++turn) {
    __pipeline_memcpy_async(&tiles[(turn + 1) % 2][threadIdx.x], values + 64 * (turn + 1) + threadIdx.x, sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    sum += tiles[turn % 2][63 - threadIdx.x];  // doubleBuffer
    if (fixed) __syncthreads();
  }
  __pipeline_wait_prior(0);
  results[threadIdx.x] = sum;
}

// A thread reads through the read-only cache what it then overwrites, as any kernel that works in place does.
__global__ void inPlace(int* values, int* results, bool /*fixed*/) {
  values[threadIdx.x] = __ldg(values + threadIdx.x) + 1;
  results[threadIdx.x] = 1;
}

int main(int count, char** arguments) {
  struct Case {
    void (*kernel)(int*, int*, bool);
    unsigned blocks;
    unsigned threads;
  };
  const std::map<std::string, Case> cases = {
      {"smallCopy", {smallCopy, 1, 32}},         {"smallCopyOnBarrier", {smallCopyOnBarrier, 1, 32}},
      {"readsAwaited", {readsAwaited, 1, 32}},   {"refill", {refill, 1, 32}},
      {"libraryRefill", {libraryRefill, 1, 32}}, {"globalProxy", {globalProxy, 1, 32}},
      {"accumulators", {accumulators, 1, 128}},  {"oneWarpWaits", {oneWarpWaits, 1, 128}},
      {"asyncStore", {asyncStore, 2, 1}},        {"relaxedArrival", {relaxedArrival, 2, 1}},
      {"narrowWait", {narrowWait, 2, 1}},        {"restrictedFences", {restrictedFences, 2, 1}},
      {"endedBlock", {endedBlock, 2, 1}},        {"absentLane", {absentLane, 1, 32}},
      {"earlyReturns", {earlyReturns, 1, 128}},  {"inPlace", {inPlace, 1, 32}},
      {"equalStores", {equalStores, 1, 64}},     {"mergedStores", {mergedStores, 1, 64}},
      {"wideTile", {wideTile, 1, 64}},           {"doubleBuffer", {doubleBuffer, 1, 64}},
  };
  const Case chosen = cases.at(arguments[1]);
  int* results = deviceInts();
  chosen.kernel<<<chosen.blocks, chosen.threads>>>(countingInts(), results, count > 2);
  std::vector<int> downloaded(kCount);
  check(cudaMemcpy(downloaded.data(), results, kBytes, cudaMemcpyDeviceToHost));
}
