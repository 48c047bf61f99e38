#include "format/base/range_set.h"

#include <utility>

namespace rewarp {
namespace {

using Ranges = std::span<const Range>;

Ranges endingAfter(Ranges ranges, std::uint64_t address) {
  return {std::ranges::upper_bound(ranges, address, {}, &Range::end), ranges.end()};
}

}  // namespace

const std::vector<Range>& RangeSet::ranges() const {
  if (std::exchange(sorted_, true)) return ranges_;
  std::ranges::sort(ranges_, {}, &Range::begin);
  std::size_t last = 0;
  for (const Range range : ranges_) {
    if (range.begin > ranges_[last].end) ranges_[++last] = range;
    ranges_[last].end = std::max(ranges_[last].end, range.end);
  }
  ranges_.resize(last + 1);
  return ranges_;
}

bool RangeSet::meets(Range range) const {
  const Ranges rest = endingAfter(ranges(), range.begin);
  return !range.empty() && !rest.empty() && rest.front().begin < range.end;
}

std::optional<Range> RangeSet::firstCommon(const RangeSet& other) const {
  for (Ranges a = ranges(), b = other.ranges(); !a.empty() && !b.empty(); std::swap(a, b)) {
    b = endingAfter(b, a.front().begin);
    if (!b.empty() && b.front().begin < a.front().end) return a.front().clippedTo(b.front());
  }
  return std::nullopt;
}

RangeSet RangeSet::commonWith(const RangeSet& other) const {
  RangeSet common;
  for (const Range range : ranges()) {
    for (const Range part : endingAfter(other.ranges(), range.begin)) {
      if (part.begin >= range.end) break;
      common.add(part.clippedTo(range));
    }
  }
  return common;
}

RangeSet RangeSet::without(const RangeSet& other) const {
  RangeSet rest;
  for (Range range : ranges()) {
    for (const Range hole : endingAfter(other.ranges(), range.begin)) {
      if (hole.begin >= range.end) break;
      rest.add({range.begin, hole.begin});
      range.begin = hole.end;
    }
    rest.add(range);
  }
  return rest;
}

std::uint64_t RangeSet::size() const {
  std::uint64_t bytes = 0;
  for (const Range range : ranges()) bytes += range.size();
  return bytes;
}

RangeSet RangeSet::bridged() const {
  constexpr std::uint64_t kLongestGap = 4096;
  RangeSet filled;
  for (const Range range : ranges()) {
    const bool near = !filled.empty() && range.begin - filled.ranges_.back().end <= kLongestGap;
    filled.add({near ? filled.ranges_.back().end : range.begin, range.end});
  }
  return filled;
}

}  // namespace rewarp
