#include "replayer/engines/gpu/needs.h"

#include "format/base/error.h"

namespace rewarp {
namespace {

using Kind = schema::Allocation::Kind;

constexpr Range kUserAddresses{64 * kKiB, std::uint64_t{1} << 56};

void include(RangeMap<bool>& ranges, Range range, std::uint64_t unit) {
  if (range.empty() || !kUserAddresses.contains(range)) {
    fail(Status::BadFile, "the trace has memory at an impossible address, {:#x}", range.begin);
  }
  range = {roundDown(range.begin, unit), roundUp(range.end, unit)};
  for (const auto& touching : ranges.overlapping({std::max<std::uint64_t>(range.begin, 1) - 1, range.end + 1})) {
    range = range.widenedTo(touching.range);
  }
  ranges.assign(range, true);
}

class Peak {
 public:
  void add(std::uint64_t key, std::uint64_t size) {
    remove(key);
    peak_ = std::max(peak_, now_ += sizes_[key] = size);
  }
  void remove(std::uint64_t key) {
    if (const auto removed = sizes_.extract(key)) now_ -= removed.mapped();
  }
  std::uint64_t value() const { return peak_; }

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> sizes_;  // by address, or by the far smaller id of a physical block
  std::uint64_t now_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace

Needs::Needs(const Program& program) {
  constexpr std::uint64_t kHandlesThatDriverMayTake = 64;
  RangeMap<bool> reserved;
  RangeMap<bool> registered;
  Peak peak;
  bool hasEndedContext = false;
  bool hasLateHandle = false;
  for (const Vertex& vertex : program.graph().vertices()) {
    const Operation::Reader op = vertex.op->get();
    hasEndedContext |= op.isContextDestroy();
    if (op.isTextureCreate() && op.getTextureCreate().getHandle() < kHandlesThatDriverMayTake) {
      heldHandles.insert(op.getTextureCreate().getHandle());
      hasLateHandle |= hasEndedContext;
    }
    if (vertex.work.isAllocate()) {
      const auto allocation = vertex.work.getAllocate();
      const Range range = Range::sized(allocation.getAddress(), allocation.getSize());
      const bool onHeap = allocation.getKind() == Kind::REGISTERED;
      if (onHeap) {
        include(registered, range, getpagesize());
      } else {
        include(reserved, range, kReservationUnit);
      }
      if (!onHeap && allocation.getKind() != Kind::PINNED) peak.add(range.begin, range.size());
    } else if (vertex.work.isFree()) {
      peak.remove(vertex.work.getFree());
    } else if (op.isMap()) {
      include(reserved, Range::sized(op.getMap().getAddress(), op.getMap().getSize()), kReservationUnit);
    } else if (op.isPhysicalCreate() && !op.getPhysicalCreate().getOnHost()) {
      peak.add(op.getPhysicalCreate().getId(), op.getPhysicalCreate().getSize());
    } else if (op.isPhysicalRelease()) {
      peak.remove(op.getPhysicalRelease());
    } else if (op.isLimit()) {
      std::int64_t& limit = limits[op.getLimit().getKey()];
      limit = std::max(limit, op.getLimit().getValue());
    }
  }
  // With one context, the driver takes those that it took in the recording.
  if (!hasLateHandle) heldHandles.clear();
  // One buffer must be of one kind, so registered memory that reaches into a reservation joins it whole.
  for (bool grown = true; std::exchange(grown, false);) {
    for (const auto& island : registered.all()) {
      if (reserved.overlapping(island.range).empty()) continue;
      include(reserved, island.range, kReservationUnit);
      registered.erase(island.range);
      grown = true;
    }
  }
  for (const auto& entry : reserved.all()) reservations.push_back(entry.range);
  for (const auto& entry : registered.all()) hostIslands.push_back(entry.range);
  deviceBytes = peak.value();
}

}  // namespace rewarp
