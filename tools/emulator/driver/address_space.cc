#include "tools/emulator/driver/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include "format/base/host_alias.h"
#include "replayer/simulator/device.h"
#include "tools/emulator/driver/failure.h"
#include "tools/emulator/driver/host_arena.h"
#include "tools/emulator/driver/model.h"

namespace rewarp::emulator {
namespace {

constexpr std::uint64_t kArenaBytes = 64 * kGiB;
// Replay on a GPU reserves addresses in these units.
constexpr std::uint64_t kArenaUnit = 32 * kMiB;
constexpr std::uint64_t kDeviceUnit = 512;

Range reserveArena(bool withAlias) {
  static_assert(kArenaBytes <= kHostAliasDistance);
  const std::uint64_t size = kArenaBytes + (withAlias ? kHostAliasDistance : 0);
  void* start = mmap(nullptr, size + 2 * kArenaUnit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    fail(Status::CannotRun, "cannot reserve {} GiB of addresses: raise `ulimit -v`", size / kGiB);
  }
  const Range arena = Range::sized(roundUp(addressOf(start), kArenaUnit), kArenaBytes);
  if (withAlias) aliasHostArena(arena);
  return arena;
}

// A graph's memory is in use only while the graph says so, and reserved addresses have none of their own.
bool takesRoom(AddressSpace::Kind kind) {
  return onDevice(kind) && kind != AddressSpace::Kind::Graph && kind != AddressSpace::Kind::Reserved;
}

}  // namespace

std::uint64_t AddressSpace::place(Arena& arena, std::uint64_t size, std::uint64_t unit) {
  if (arena.range.empty()) arena.next = (arena.range = reserveArena(&arena == &host_)).begin;
  const std::uint64_t room = roundUp(size, unit) + unit;
  for (std::uint64_t start : {arena.next, arena.range.begin}) {
    start = roundUp(start, unit);
    while (arena.range.contains(Range::sized(start, room))) {
      const auto taken = blocks_.overlapping(Range::sized(start, room));
      if (taken.empty()) {
        arena.next = start + room;
        return start;
      }
      start = roundUp(taken.back().range.end, unit) + unit;
    }
  }
  throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
}

std::uint64_t AddressSpace::allocate(std::uint64_t size, const Block& block, std::uint64_t alignment) {
  if (size == 0) return 0;
  const std::uint64_t room =
      onDevice(block.kind) && block.kind != Kind::Reserved ? kDeviceBytes - deviceBytesUsed_ : kArenaBytes;
  require(size <= room, CUDA_ERROR_OUT_OF_MEMORY);
  const std::uint64_t page = getpagesize();
  const std::uint64_t address =
      onDevice(block.kind) ? place(device_, size, std::max(kDeviceUnit, alignment)) : place(host_, size, page);
  // With the gap behind it, so that neighbours make one mapping.
  require(onDevice(block.kind) || mprotect(pointerTo(address), size + page, PROT_READ | PROT_WRITE) == 0,
          CUDA_ERROR_OUT_OF_MEMORY);
  if (takesRoom(block.kind)) deviceBytesUsed_ += size;
  blocks_.assign(Range::sized(address, size), block);
  return address;
}

void AddressSpace::adopt(Range range, const Block& block) {
  require(range.begin != 0 && !range.empty());
  for (const Entry& entry : blocks_.overlapping(range)) {
    throw Failure{entry.value.kind == Kind::Registered ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                                       : CUDA_ERROR_INVALID_VALUE};
  }
  const std::uint64_t first = roundDown(range.begin, getpagesize());
  require(range.clippedTo(device_.range).empty() && msync(pointerTo(first), range.end - first, MS_ASYNC) == 0);
  blocks_.assign(range, block);
}

void AddressSpace::release(std::uint64_t address) {
  const Entry* found = find(address);
  if (found == nullptr || found->value.kind == Kind::Graph) return;  // each launch allocates the same bytes
  const auto [range, block] = *found;
  blocks_.erase(range);
  if (takesRoom(block.kind)) deviceBytesUsed_ -= range.size();
  // It stays readable, since the engine learns of the free a moment later.
  if (host_.range.holds(address)) discardHostPages(range);
}

void AddressSpace::releaseContext(CUcontext context) {
  for (const auto& [range, block] : blocks_.all()) {
    if (block.owner == context) release(range.begin);
  }
}

void AddressSpace::takeDeviceBytes(std::uint64_t size) {
  require(size <= kDeviceBytes - deviceBytesUsed_, CUDA_ERROR_OUT_OF_MEMORY);
  deviceBytesUsed_ += size;
}

bool AddressSpace::startsAt(std::uint64_t address, std::initializer_list<Kind> kinds) const {
  const Entry* entry = find(address);
  return entry != nullptr && entry->range.begin == address && std::ranges::count(kinds, entry->value.kind) > 0;
}

bool AddressSpace::isManaged(std::uint64_t address) const {
  const Entry* entry = find(address);
  return entry != nullptr && (entry->value.kind == Kind::Managed || entry->value.kind == Kind::ManagedVariable);
}

void AddressSpace::requireUsable(Range range, bool pageableToo) const {
  if (const Entry* entry = find(range.begin)) {
    const auto isOpen = [](const Mapping& mapping) {
      return std::ranges::max(mapping.access) != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    };
    require(entry->range.contains(range));
    return require(entry->value.kind != Kind::Reserved || mappings.gaps(range, isOpen).empty());
  }
  require(pageableToo && range.begin != 0 && !device_.range.holds(range.begin) && !host_.range.holds(range.begin) &&
          !cpu::Device::isOwnAddress(range.begin));
}

}  // namespace rewarp::emulator
