#pragma once

#include "replayer/core/pointers.h"
#include "replayer/values/work_uses.h"

namespace rewarp {

// Bytes of a pool that some work touched, though none of its pointers gives it a right to them.
struct Misuse {
  VertexId work = 0;
  const Block* block = nullptr;  // that it left, or that was freed
  bool isStale = false;          // the second of those
  bool writes = false;
  RangeSet bytes{};
  bool isAdjacent = false;  // they begin right at the block's edge
};

// Sets footprints beside the blocks that the work's arguments point into.
//
// A footprint does not say which pointer led to an access. So all the blocks of a launch are open to all its accesses,
// and bytes outside them are put down to the nearest. An overrun from one of its blocks straight into another is only
// seen by the CPU engine, which follows each pointer.
class MisuseFinder {
 public:
  explicit MisuseFinder(const CheckContext& context);

  // `stored` are further pointers that the work may have found in memory.
  std::vector<Misuse> misusesIn(const WorkUse& use, std::span<const std::uint64_t> stored = {}) const;

 private:
  struct Rights {
    std::vector<const Block*> live;  // or of a graph's pool
    std::vector<Pointer> stale;
    RangeSet bytes;
    bool reachesGaps = false;  // a pointer leads between the blocks, as those of an allocator do
  };

  void findGraphPools();
  // A kernel that counts from 1, or from where its part starts, is given a pointer shortly before the block that it
  // means. Null unless `base` looks like that.
  const Block* blockBehindBase(const WorkUse& use, std::uint64_t base, std::span<const std::uint64_t> arguments) const;
  Rights rightsOf(const WorkUse& use, std::span<const std::uint64_t> stored) const;
  RangeSet outside(const WorkUse& use, const Rights& rights, bool writes) const;
  // Takes the stale bytes out of `outside`.
  void findStale(const WorkUse& use, const Rights& rights, bool writes, RangeSet& outside,
                 std::vector<Misuse>& found) const;
  void findOverruns(const WorkUse& use, const Rights& rights, bool writes, const RangeSet& outside,
                    std::vector<Misuse>& found) const;
  bool isOfPool(std::uint64_t address, OpId time, const Rights& rights, const Block& nearest) const;
  // Empty if there is none.
  Range allocationAround(std::uint64_t address, OpId time) const;

  const CheckContext& context_;
  const Program& program_;
  RangeMap<std::vector<std::pair<OpId, Range>>> allocations_;  // that ever held the bytes, by rising time
  RangeSet graphPools_;                  // where PyTorch's tensors need have no block, or not their own
  std::vector<std::uint64_t> textures_;  // any launch may reach their memory
};

}  // namespace rewarp
