// Hopper's barriers, bulk copies and products, one statement of PTX each.
#pragma once

#include <cstdint>

#include "kernels/gallery/gallery.cuh"

using Barrier = std::uint64_t;

__device__ inline unsigned inShared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void initialise(Barrier& barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(inShared(&barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(inShared(&barrier)) : "memory");
}

__device__ inline void expectBytes(Barrier& barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(inShared(&barrier)), "r"(bytes) : "memory");
}

// Gives up after a second.
__device__ inline void await(Barrier& barrier, unsigned parity) {
  unsigned passed = 0;
  for (const Deadline deadline(1'000'000); passed == 0 && !deadline.passed();) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed)
                 : "r"(inShared(&barrier)), "r"(parity)
                 : "memory");
  }
}

__device__ inline void fenceProxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void loadTile(void* tile, const void* from, unsigned bytes, Barrier& landed) {
  expectBytes(landed, bytes);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(inShared(tile)),
      "l"(from), "r"(bytes), "r"(inShared(&landed))
      : "memory");
}

__device__ inline void storeTile(void* to, const void* tile, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to),
               "r"(inShared(tile)), "r"(bytes)
               : "memory");
}

__device__ inline void awaitStoresRead() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

__device__ inline void awaitStores() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// What a product of 64 by 8 sums reads for each of them, and in all.
constexpr int kDepth = 32;
constexpr int kTileBytes = 8 * kDepth;

// A warpgroup adds to its sums a matrix of ones, times that tile of bytes.
__device__ inline void addUp(int (&sums)[4], const void* tile) {
  constexpr unsigned kOnes = 0x01010101;
  constexpr std::uint64_t kStrides = std::uint64_t{128 / 16} << 16;
  asm volatile(
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1;"
      "wgmma.commit_group.sync.aligned;"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(kOnes), "l"(kStrides | inShared(tile) / 16)
      : "memory");
}

__device__ inline void awaitProducts(int (&sums)[4]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])::"memory");
}

// 0, 1, 2 and so on.
inline int* countingInts(int count = kCount) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = i;
  int* onDevice = deviceInts(count);
  check(cudaMemcpy(onDevice, values.data(), count * sizeof(int), cudaMemcpyHostToDevice));
  return onDevice;
}
