// The Compute Sanitizer API calls these from any kernel's machine code. Their signatures are those of
// sanitizer_patching.h, and each returns SANITIZER_PATCH_SUCCESS.
#include "kernels/probe.h"
#include "kernels/support.cuh"

namespace {

using namespace rewarp::probe;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U32 kReadFlag = 1;
constexpr U32 kWriteFlag = 2;
constexpr U32 kPrefetchFlag = 8;
constexpr U32 kBulkBlockBytes = 16;
constexpr U32 kInstructionBytes = 16;
constexpr U64 kDelaysEndNs = 20'000'000;
// For each warp and site, so that a loop does not take for ever.
constexpr U32 kMostDelays = 16;

__device__ __forceinline__ Page* pageOf(Probe& probe, U64 number) {
  Table& table = *probe.table;
  for (U32 attempt = 0; attempt < kLongestSearch; ++attempt) {
    const U32 slot = slotOf(number, attempt);
    U64 owner = table.owners[slot];
    if (owner == 0) owner = atomicCAS(&table.owners[slot], 0, number + 1);
    if (owner == 0) table.claims[atomicAdd(&probe.claimed, 1)] = {number + 1, slot};
    if (owner == 0 || owner == number + 1) return &table.pages[slot];
  }
  probe.overflowed = 1;
  return nullptr;
}

__device__ __forceinline__ void sight(Sighting& sighting, U64 pc) {
  if (sighting.pc != 0 || atomicCAS(&sighting.pc, 0, pc) != 0) return;
  sighting.block[0] = blockIdx.x, sighting.block[1] = blockIdx.y, sighting.block[2] = blockIdx.z;
  sighting.thread[0] = threadIdx.x, sighting.thread[1] = threadIdx.y, sighting.thread[2] = threadIdx.z;
}

__device__ __forceinline__ void mark(Probe& probe, U64 pc, U64 address, U32 size, Plane plane) {
  for (U32 i = 0; i < probe.watchCount; ++i) {
    if (probe.watches[i] - address < size) sight(probe.sightings[i][plane != kRead], pc);
  }
  if (probe.table == nullptr || size == 0) return;
  const U64 last = (address + size - 1) >> probe.unitShift;
  for (U64 unit = address >> probe.unitShift; unit <= last; unit = (unit | 31) + 1) {
    Page* page = pageOf(probe, unit / kUnitsPerPage);
    if (page == nullptr) return;
    const U32 bits = (~0U << unit % 32) & (last / 32 == unit / 32 ? ~0U >> (31 - last % 32) : ~0U);
    U32& word = page->bits[plane][unit % kUnitsPerPage / 32];
    if ((word & bits) != bits) atomicOr(&word, bits);
  }
}

__device__ __forceinline__ U64 mix(U64 a, U64 b) {
  U64 x = (a ^ b * 0x9E3779B97F4A7C15) * 0xD6E8FEB86659FD93;
  x ^= x >> 32;
  return x * 0xD6E8FEB86659FD93 >> 32;
}

__device__ __forceinline__ void delay(Probe& probe, U64 pc) {
  const U64 site = (pc - probe.entry) / kInstructionBytes;
  if ((probe.delaySites >> site % 64 & 1) == 0) return;
  const U64 block = (U64{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const U32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const U32 within = probe.delayUnit == Unit::Block ? 0 : probe.delayUnit == Unit::Warp ? thread / 32 : thread;
  bool chosen = probe.holdCount == 0 && mix(probe.delaySeed, block * 1024 + within) % 2 != 0;
  for (U32 i = 0; i < probe.holdCount; ++i) {
    const Hold hold = probe.holds[i];
    chosen |= (hold.block == kAny || hold.block == block) && (hold.warp == kAny || hold.warp == thread / 32);
  }
  if (!chosen) return;
  U32& count = probe.delays[mix(site, block * 32 + thread / 32) % kDelayCounters];
  if (*static_cast<volatile U32*>(&count) >= kMostDelays) return;
  const U64 now = globalNanoseconds();
  if (const U64 first = atomicCAS(&probe.firstDelayNs, 0, now); first != 0 && now > first + kDelaysEndNs) return;
  if (__ffs(static_cast<int>(__activemask())) - 1 == thread % 32) atomicAdd(&count, 1);
  sight(probe.delayed, pc);
  // Sleeping lets the other lanes of the warp run.
  for (const long long began = clock64(); clock64() - began < probe.delayCycles;) __nanosleep(1000);
}

__device__ __forceinline__ int pass(void* data, U64 pc) {
  if (data != nullptr) delay(*static_cast<Probe*>(data), pc);
  return 0;
}

__device__ __forceinline__ int touch(void* data, U64 pc, U64 address, U32 size, Plane plane) {
  if (data != nullptr && address != 0) mark(*static_cast<Probe*>(data), pc, address, size, plane);
  return pass(data, pc);
}

}  // namespace

#define REWARP_PATCH extern "C" __device__ __noinline__ int

REWARP_PATCH onGlobalAccess(void* data, U64 pc, void* pointer, U32 size, U32 flags, const void* details) {
  if ((flags & kPrefetchFlag) != 0) return 0;
  auto address = reinterpret_cast<U64>(pointer);
  if ((flags & kWriteFlag) != 0) {
    return touch(data, pc, address, size, (flags & kReadFlag) != 0 || details == nullptr ? kAtomic : kWritten);
  }
  // A wide load may take in padding that it does not use.
  if (const U32 used = details == nullptr ? 0 : *static_cast<const U32*>(details) & ~0U >> (32 - size); used != 0) {
    const U32 first = __ffs(static_cast<int>(used)) - 1;
    address += first;
    size = 32 - __clz(static_cast<int>(used)) - first;
  }
  return touch(data, pc, address, size, kRead);
}

REWARP_PATCH onAsyncCopy(void* data, U64 pc, void* from, U32 /*to*/, U32 size) {
  return touch(data, pc, reinterpret_cast<U64>(from), size, kRead);
}

REWARP_PATCH onBulkLoad(void* data, U64 pc, U64 from, U32 /*to*/, U32 /*barrier*/, U32 blocks, U32 /*multicast*/) {
  return touch(data, pc, from, blocks % 65536 * kBulkBlockBytes, kRead);
}

REWARP_PATCH onBulkStore(void* data, U64 pc, U64 to, U32 /*from*/, U32 blocks) {
  return touch(data, pc, to, blocks * kBulkBlockBytes, kWritten);
}

REWARP_PATCH onBulkReduction(void* data, U64 pc, U64 to, U32 /*from*/, U32 blocks) {
  return touch(data, pc, to, blocks * kBulkBlockBytes, kAtomic);
}

REWARP_PATCH onSharedAccess(void* data, U64 pc, void* /*offset*/, U32 /*size*/, U32 /*flags*/,
                            const void* /*details*/) {
  return pass(data, pc);
}

REWARP_PATCH onBarrier(void* data, U64 pc, U32 /*barrier*/, U32 /*threads*/, U32 /*flags*/) { return pass(data, pc); }
