// The Compute Sanitizer API calls these from any kernel's machine code. Their signatures are those of
// sanitizer_patching.h, and each returns SANITIZER_PATCH_SUCCESS, which is 0, unless it ends its warp.
#include "kernels/instrumentation/locator.h"
#include "kernels/instrumentation/probe.h"
#include "kernels/support.cuh"

namespace {

using namespace rewarp::probe;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr int kEndWarp = 1;
constexpr U32 kReadFlag = 1;
constexpr U32 kWriteFlag = 2;
constexpr U32 kPrefetchFlag = 8;
constexpr U32 kBulkBlockBytes = 16;
constexpr U32 kInstructionBytes = 16;
constexpr U64 kDelaysEndNs = 20'000'000;
// For each warp and site, so that a delay in a loop does not make the kernel endless.
constexpr U32 kMostDelays = 16;
constexpr long long kCyclesToNote = 1'000'000;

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

__device__ __forceinline__ void noteFirstAccess(FirstAccess& first, U64 pc) {
  if (first.pc != 0 || atomicCAS(&first.pc, 0, pc) != 0) return;
  first.block[0] = blockIdx.x;
  first.block[1] = blockIdx.y;
  first.block[2] = blockIdx.z;
  first.thread[0] = threadIdx.x;
  first.thread[1] = threadIdx.y;
  first.thread[2] = threadIdx.z;
}

__device__ __forceinline__ U64 blockNumber() {
  return (U64{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

__device__ __forceinline__ void noteRival(Probe& probe, U64 address, U32 size, Plane plane) {
#pragma unroll 1
  for (U32 i = 0; i < probe.stakeCount; ++i) {
    const Stake& stake = probe.stakes[i];
    if (address >= stake.end || address + size <= stake.begin || (plane == kRead && !stake.isWritten)) continue;
    unsigned long long& rival = probe.rivals[blockNumber() % kRivals];
    if (rival < ~blockNumber()) atomicMax(&rival, ~blockNumber());
    return;
  }
}

__device__ __forceinline__ void mark(Probe& probe, U64 pc, U64 address, U32 size, Plane plane) {
  noteRival(probe, address, size, plane);
  if (size != 0) passEnds(probe, address, size, plane != kRead);
  for (U32 i = 0; i < probe.watchCount; ++i) {
    if (probe.watches[i] - address < size) noteFirstAccess(probe.firstAccesses[i][plane != kRead], pc);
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

// For an aligned access of one thread, which never leaves its line. True if that is all there is to do.
__device__ __forceinline__ bool onlyMarksLine(void* data, U64 address, U32 size, Plane plane) {
  if (data == nullptr) return true;
  Probe& probe = *static_cast<Probe*>(data);
  if (probe.onlyLines == 0) return false;
  const U64 line = address >> kLineShift;
  if ((probe.endFilter[line % kBitsOfEndFilter / 32] >> line % 32 & 1) != 0)
    passEnds(probe, address, size, plane != kRead);
  // Neighbours mostly share a line, and their atomics would queue for one word.
  const U32 lanes = __activemask();
  U32 lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const U64 lineBelow = __shfl_up_sync(lanes, line, 1);
  if (address == 0 || ((lanes << 1 >> lane & 1) != 0 && lineBelow == line)) return true;
  if (Page* page = pageOf(probe, line / kUnitsPerPage))
    atomicOr(&page->bits[plane][line % kUnitsPerPage / 32], 1U << line % 32);
  return true;
}

__device__ __forceinline__ U64 mix(U64 a, U64 b) {
  U64 x = (a ^ b * 0x9E3779B97F4A7C15) * 0xD6E8FEB86659FD93;
  x ^= x >> 32;
  return x * 0xD6E8FEB86659FD93 >> 32;
}

__device__ __forceinline__ U32 threadNumber() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// On a card that other processes share, a block may go on on another SM, whose clock is behind. That ends the wait too.
__device__ __forceinline__ bool isWithin(long long cycles, long long began) {
  const long long passed = clock64() - began;
  return passed >= 0 && passed < cycles;
}

__device__ __forceinline__ void delay(Probe& probe, U64 pc) {
  const U64 site = (pc - probe.entry) / kInstructionBytes;
  if ((probe.delaySites >> site % 64 & 1) == 0) return;
  const U64 block = blockNumber();
  const U32 thread = threadNumber();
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
  noteFirstAccess(probe.delayed, pc);
  // Sleeping lets the other lanes of the warp run.
  for (const long long began = clock64(); isWithin(probe.delayCycles, began);) __nanosleep(1000);
}

__device__ __forceinline__ Locator* locatorOf(void* data) {
  return data == nullptr ? nullptr : static_cast<Probe*>(data)->locator;
}

__device__ __forceinline__ WarpNote& ownNote(Locator& locator) {
  const U32 warps = (blockDim.x * blockDim.y * blockDim.z + 31) / 32;
  return locator.warps[(blockNumber() * warps + threadNumber() / 32) % kWarpNotes];
}

__device__ __forceinline__ int note(void* data, U64 pc, Step step, U64 address = 0, U32 size = 0) {
  Locator* locator = locatorOf(data);
  if (locator == nullptr) return 0;
  if (*static_cast<volatile U32*>(&locator->stop) != 0) return kEndWarp;
  const U32 lanes = __activemask();
  if (__ffs(static_cast<int>(lanes)) - 1 != threadNumber() % 32) return 0;
  volatile WarpNote& own = ownNote(*locator);
  own.pc = pc;
  own.address = address;
  own.block = blockNumber();
  own.warp = threadNumber() / 32;
  own.lanes = lanes;
  own.size = size;
  own.step = step;
  own.passes = own.passes + 1;
  return 0;
}

// The access is still made, so it is the GPU that decides whether it faults.
__device__ __forceinline__ void noteBad(Locator& locator, Legality legality, U64 pc, U64 address, U32 size, bool writes,
                                        bool shared) {
  if (legality == kLegal || (legality == kIllegal && atomicExch(&locator.claimed, 1) != 0)) return;
  locator.bad[legality - kIllegal] = {
      {pc, {blockIdx.x, blockIdx.y, blockIdx.z}, {threadIdx.x, threadIdx.y, threadIdx.z}},
      address,
      size,
      writes,
      shared};
  __threadfence_system();
  if (legality == kIllegal) atomicExch(&locator.claimed, 2);
}

// Waits until the first bad access is written down, since this warp's fault would end the kernel before that.
__device__ __forceinline__ void awaitNote(Locator& locator) {
  for (const long long began = clock64();
       *static_cast<volatile U32*>(&locator.claimed) == 1 && isWithin(kCyclesToNote, began);) {
  }
}

__device__ __forceinline__ void checkAddress(void* data, U64 pc, U64 address, U32 size, bool writes) {
  Locator* locator = locatorOf(data);
  if (locator == nullptr) return;
  U32 low = 0;
  for (U32 high = locator->boundCount; high - low > 1;) {
    const U32 middle = (low + high) / 2;
    if (locator->bounds[middle] / 4 <= address / 4) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const auto legality = (address & (size - 1)) != 0 ? kIllegal : static_cast<Legality>(locator->bounds[low] % 4);
  noteBad(*locator, legality, pc, address, size, writes, false);
  if (legality == kIllegal) awaitNote(*locator);
}

__device__ __forceinline__ int pass(void* data, U64 pc, Step step, U64 address = 0, U32 size = 0) {
  if (data != nullptr) delay(*static_cast<Probe*>(data), pc);
  return note(data, pc, step, address, size);
}

__device__ __forceinline__ int touch(void* data, U64 pc, U64 address, U32 size, Plane plane) {
  if (data != nullptr && address != 0) mark(*static_cast<Probe*>(data), pc, address, size, plane);
  return pass(data, pc, plane == kRead ? Step::Load : plane == kAtomic ? Step::Atomic : Step::Store, address, size);
}

// Lanes that enter a patch together must leave it together. The Sanitizer API of CUDA 13.0 does not see to that, and a
// correct kernel whose lanes it lets part may fault.
class Reconvergence {
 public:
  __device__ __forceinline__ Reconvergence() : lanes_(__activemask()) {}
  __device__ __forceinline__ ~Reconvergence() { __syncwarp(lanes_); }

 private:
  U32 lanes_;
};

}  // namespace

#define REWARP_PATCH extern "C" __device__ __noinline__ int

REWARP_PATCH onGlobalAccess(void* data, U64 pc, void* pointer, U32 size, U32 flags, const void* details) {
  const Reconvergence together;
  if ((flags & kPrefetchFlag) != 0) return 0;
  auto address = reinterpret_cast<U64>(pointer);
  const Plane plane = (flags & kWriteFlag) == 0                        ? kRead
                      : (flags & kReadFlag) != 0 || details == nullptr ? kAtomic
                                                                       : kWritten;
  if (onlyMarksLine(data, address, size, plane)) return 0;
  checkAddress(data, pc, address, size, plane != kRead);
  if (plane != kRead) return touch(data, pc, address, size, plane);
  // A wide load may take in padding that it does not use.
  if (const U32 used = details == nullptr ? 0 : *static_cast<const U32*>(details) & ~0U >> (32 - size); used != 0) {
    const U32 first = __ffs(static_cast<int>(used)) - 1;
    address += first;
    size = 32 - __clz(static_cast<int>(used)) - first;
  }
  return touch(data, pc, address, size, kRead);
}

REWARP_PATCH onAsyncCopy(void* data, U64 pc, void* from, U32 /*to*/, U32 size) {
  const Reconvergence together;
  if (onlyMarksLine(data, size == 0 ? 0 : reinterpret_cast<U64>(from), size, kRead)) return 0;
  return touch(data, pc, reinterpret_cast<U64>(from), size, kRead);
}

REWARP_PATCH onBulkLoad(void* data, U64 pc, U64 from, U32 /*to*/, U32 /*barrier*/, U32 blocks, U32 /*multicast*/) {
  const Reconvergence together;
  return touch(data, pc, from, blocks % 65536 * kBulkBlockBytes, kRead);
}

REWARP_PATCH onBulkStore(void* data, U64 pc, U64 to, U32 /*from*/, U32 blocks) {
  const Reconvergence together;
  return touch(data, pc, to, blocks * kBulkBlockBytes, kWritten);
}

REWARP_PATCH onBulkReduction(void* data, U64 pc, U64 to, U32 /*from*/, U32 blocks) {
  const Reconvergence together;
  return touch(data, pc, to, blocks * kBulkBlockBytes, kAtomic);
}

REWARP_PATCH onSharedAccess(void* data, U64 pc, void* pointer, U32 size, U32 flags, const void* /*details*/) {
  const Reconvergence together;
  const auto offset = static_cast<U32>(reinterpret_cast<U64>(pointer));
  if (Locator* locator = locatorOf(data)) {
    U32 total = 0;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
    const bool outside = offset % kSharedOfBlock >= total + kSystemSharedBytes;
    noteBad(*locator, outside || (offset & (size - 1)) != 0 ? kDoubtful : kLegal, pc, offset, size,
            (flags & kWriteFlag) != 0, true);
  }
  return pass(data, pc, (flags & kReadFlag) != 0 ? Step::SharedLoad : Step::Store, offset, size);
}

REWARP_PATCH onBarrier(void* data, U64 pc, U32 /*barrier*/, U32 /*threads*/, U32 /*flags*/) {
  const Reconvergence together;
  return pass(data, pc, Step::Barrier);
}

REWARP_PATCH onPhaseTest(void* data, U64 pc, void* barrier, U32 /*kind*/, U32 /*value*/, U32 /*result*/) {
  const Reconvergence together;
  return note(data, pc, Step::PhaseTest, reinterpret_cast<U64>(barrier), sizeof(U64));
}

REWARP_PATCH onEnter(void* data, U64 pc) {
  const Reconvergence together;
  if (Locator* locator = locatorOf(data); locator != nullptr && threadNumber() == 0)
    atomicAdd(&locator->startedBlocks, 1);
  return note(data, pc, Step::Enter);
}

REWARP_PATCH onExit(void* data, U64 /*pc*/) {
  const Reconvergence together;
  Locator* locator = locatorOf(data);
  if (locator == nullptr) return 0;
  if (WarpNote& own = ownNote(*locator); own.block == blockNumber())
    atomicAnd(&own.lanes, ~(1U << threadNumber() % 32));
  return 0;
}
