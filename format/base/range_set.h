#pragma once

#include <optional>
#include <span>

#include "format/base/range_map.h"

namespace rewarp {

// A set of bytes that is cheap to add to in any order. It is sorted when it is read, or has doubled.
class RangeSet {
 public:
  static RangeSet of(Range range) {
    RangeSet set;
    set.add(range);
    return set;
  }

  void add(Range range) {
    if (range.empty()) return;
    if (!ranges_.empty() && ranges_.back().begin <= range.begin && range.begin <= ranges_.back().end) {
      ranges_.back().end = std::max(ranges_.back().end, range.end);
      return;
    }
    sorted_ &= ranges_.empty() || ranges_.back().end < range.begin;
    ranges_.push_back(range);
    if (ranges_.size() >= nextSort_) nextSort_ = 2 * std::max(ranges().size(), kFewest);
  }

  void add(const RangeSet& other) {
    for (const Range range : other.ranges()) add(range);
  }

  bool empty() const { return ranges_.empty(); }
  // Rising, and none touches the next.
  const std::vector<Range>& ranges() const;
  bool operator==(const RangeSet& other) const { return ranges() == other.ranges(); }
  bool meets(Range range) const;
  // The lowest run of bytes that both have.
  std::optional<Range> firstCommon(const RangeSet& other) const;
  RangeSet commonWith(const RangeSet& other) const;
  RangeSet without(const RangeSet& other) const;
  // In bytes.
  std::uint64_t size() const;
  // With its gaps of up to a page filled.
  RangeSet bridged() const;

 private:
  static constexpr std::size_t kFewest = 1024;

  mutable std::vector<Range> ranges_;
  mutable bool sorted_ = true;
  std::size_t nextSort_ = kFewest;
};

}  // namespace rewarp
