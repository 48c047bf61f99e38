#pragma once

#include <functional>
#include <span>

#include "format/base/range_map.h"

namespace rewarp {

// Finds, among millions of address ranges that came one after another, the last one up to some point that holds an
// address.
//
// It is a segment tree over the ranges' distinct ends. A range is listed, by its number, at the few nodes that make it
// up. So all that hold an address are on the path from its leaf to the root, and each list there is sorted.
class SpanIndex {
 public:
  SpanIndex() = default;
  explicit SpanIndex(std::span<const Range> ranges);

  // Gives numbers below `count` of ranges that meet `range`, some more than once. Among them is the highest for each
  // address. Each other one is the highest of those that cover some larger stretch.
  void forEachLast(Range range, std::uint32_t count, const std::function<void(std::uint32_t)>& visit) const;

 private:
  std::size_t leaves() const { return ends_.size(); }

  std::vector<std::uint64_t> ends_;  // leaf i is from the ith to the next
  std::vector<std::size_t> lists_;   // where each node's begins
  std::vector<std::uint32_t> numbers_;
};

}  // namespace rewarp
