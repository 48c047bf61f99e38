#include "replayer/run/packed_memory.h"

namespace rewarp {

bool holdsAll(const MemoryView& memory, const RangeSet& bytes) {
  return std::ranges::all_of(bytes.ranges(), [&](Range range) { return memory.holds(range); });
}

RangeSet bridgedWhereHeld(const MemoryView& memory, const RangeSet& bytes) {
  const RangeSet bridged = bytes.bridged();
  return holdsAll(memory, bridged) ? bridged : bytes;
}

void savePacked(MemoryView& memory, const RangeSet& bytes, Bytes& into) {
  into.resize(bytes.size());
  std::span<std::uint8_t> rest = into;
  for (const Range range : bytes.ranges()) {
    memory.save(range, rest.first(range.size()));
    rest = rest.subspan(range.size());
  }
}

void restorePacked(MemoryView& memory, const RangeSet& bytes, Bytes& from) {
  std::span<std::uint8_t> rest = from;
  for (const Range range : bytes.ranges()) {
    memory.restore(range, rest.first(range.size()));
    rest = rest.subspan(range.size());
  }
}

}  // namespace rewarp
