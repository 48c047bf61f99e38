// Finds the memory around an address. Every load and store does, so it is inline.
#pragma once

#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/access.h"

namespace rewarp::cpu {

struct LaneWindow : Window {
  std::uint32_t laneStride = 0;  // local memory lies that much further on for each lane
};

inline Space spaceOfGeneric(std::uint64_t address) {
  const std::uint64_t area = roundDown(address, kAreaBytes);
  if (area == kSharedWindow) return Space::Shared;
  if (area == kLocalWindow) return Space::Local;
  return area == kParameterWindow ? Space::Param : Space::Global;
}

inline bool isInShared(Space space, std::uint64_t address) {
  return (space == Space::Generic ? spaceOfGeneric(address) : space) == Space::Shared;
}

// Null unless that block runs.
inline Block* ownerOfShared(Block& own, std::uint64_t address) {
  const std::uint64_t tag = address >> kRankShift;
  if (tag == 0) return &own;
  if (tag > own.cluster.blocks.size() || own.cluster.blocks[tag - 1].liveWarps == 0) return nullptr;
  return &own.cluster.blocks[tag - 1];
}

// How the race detector names an address that `reach` took. 0 without a race detector, and for memory that is the
// thread's own or constant.
inline std::uint64_t watchedPlace(Warp& warp, Space space, std::uint64_t address) {
  if (!isWatched(warp)) return 0;
  if (space == Space::Generic && (space = spaceOfGeneric(address)) != Space::Global) address %= kAreaBytes;
  if (space != Space::Shared) return space == Space::Global ? address : 0;
  const Block* owner = ownerOfShared(warp.block, address);
  return owner == nullptr ? 0 : RaceDetector::placeInShared(*owner, address & kSharedOffsetMask);
}

// Empty if there is none, or none for that use. See Memory::find for `hint`.
inline LaneWindow windowAt(Warp& warp, Space space, std::uint64_t address, Use use, std::size_t hint) {
  std::uint64_t base = 0;
  if (space == Space::Generic) {
    space = spaceOfGeneric(address);
    base = roundDown(address, kAreaBytes);
  }
  if (space == Space::Shared) {
    Block* block = ownerOfShared(warp.block, address - base);
    if (block == nullptr) return {};
    return {{address & ~kSharedOffsetMask, block->shared.size(), block->shared.data()}};
  }
  if (space == Space::Local) return {{base, warp.stackTop(), warp.stackOf(0)}, warp.stackStride()};
  if (space != Space::Param) return {warp.grid.machine.memory.find(address, hint)};
  if (use == Use::Write) return {};
  return {{base, warp.grid.launch.parameters.size(), warp.grid.launch.parameters.data()}};
}

}  // namespace rewarp::cpu
