#include "replayer/run/control.h"

#include <array>

namespace rewarp {
namespace {

// Enough to tell where a difference goes.
constexpr std::size_t kMostChangedRuns = 1024;

bool hasSameBytesElsewhere(ByteView first, ByteView second) {
  std::array<std::int64_t, 256> surplus{};
  for (const std::uint8_t byte : first) ++surplus.at(byte);
  for (const std::uint8_t byte : second) --surplus.at(byte);
  return std::ranges::count(surplus, 0) == std::ssize(surplus);
}

RangeSet firstChanges(const RangeSet& ranges, ByteView first, ByteView second) {
  RangeSet changed;
  std::size_t at = 0;
  for (const Range range : ranges.ranges()) {
    for (std::uint64_t address = range.begin; address < range.end; ++address) {
      if (first[at] != second[at]) changed.add(Range::sized(address, 1));
      ++at;
      if (changed.ranges().size() > kMostChangedRuns) return changed;
    }
  }
  return changed;
}

}  // namespace

void noteChanges(const RangeSet& ranges, ByteView first, ByteView second, ControlResult& result) {
  result.isPermutation = !result.changesDownload && hasSameBytesElsewhere(first, second);
  result.changed = firstChanges(ranges, first, second);
}

}  // namespace rewarp
