#pragma once

#include <unordered_map>

#include "replayer/core/observation.h"
#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

// Finds the `Guards` of one launch. It goes by blocks, and takes any fence or flag of a block for all of its threads,
// so it can miss an access that no flag orders, but not invent one.
class GuardTracker {
 public:
  explicit GuardTracker(bool acrossDevices) : acrossDevices_(acrossDevices) {}

  void access(std::uint64_t block, Range bytes, bool writes, Ordering ordering, std::uint64_t nowNs, Guards& guards) {
    OfBlock& own = blocks_[block];
    if (!ordering.strong || ordering.scope != Scope::Device) {
      const auto kind = writes ? &PlainAccesses::written : &PlainAccesses::read;
      if (!own.hasReadFlag) (guards.unacquired.*kind).add(bytes);
      (own.unfenced.*kind).add(bytes);
      if (writes) guards.lastWrites[bytes.begin / Guards::kTimedBytes] = nowNs;
      if (!writes) guards.firstReads.try_emplace(bytes.begin / Guards::kTimedBytes, nowNs);
      return;
    }
    own.hasReadFlag |= !writes || (ordering.updates && !ordering.blind);
    if (!writes) return;
    fence(block, ordering);
    own.fenced = {};
  }

  void fence(std::uint64_t block, Ordering ordering) {
    if (!ordering.releases || ordering.scope != Scope::Device || (acrossDevices_ && !ordering.ofSystem)) return;
    OfBlock& own = blocks_[block];
    add(own.fenced, std::exchange(own.unfenced, {}));
  }

  void endBlock(std::uint64_t block, Guards& guards) {
    const auto own = blocks_.extract(block);
    if (!own) return;
    add(guards.unreleased, own.mapped().unfenced);
    add(guards.unreleased, own.mapped().fenced);
  }

 private:
  struct OfBlock {
    bool hasReadFlag = false;
    PlainAccesses unfenced{};
    PlainAccesses fenced{};  // but no flag has been set since
  };

  static void add(PlainAccesses& into, const PlainAccesses& more) {
    into.read.add(more.read);
    into.written.add(more.written);
  }

  bool acrossDevices_;
  std::unordered_map<std::uint64_t, OfBlock> blocks_;
};

}  // namespace rewarp::cpu
