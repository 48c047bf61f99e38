#pragma once

#include <array>
#include <bit>

#include "format/base/bytes.h"
#include "format/base/range_map.h"

namespace rewarp {

// Says quickly that none of a kernel's parameters points into some ranges. The span from the lowest to the highest is
// cut into equal cells, each with a flag. It never forgets a range.
class AddressFilter {
 public:
  // False if the filter had to start afresh, with only this range: the others must then be added again.
  bool add(Range range) {
    const bool fits = span_.contains(range);
    if (!fits) {
      // With room on both sides, so that this is rare.
      const Range hull = span_.empty() ? range : span_.widenedTo(range);
      span_ = {hull.begin - std::min(hull.begin, hull.size() / 2), hull.end + hull.size() / 2};
      shift_ = std::bit_width(span_.size() / kCells);
      cells_ = {};
    }
    for (std::uint64_t cell = cellOf(range.begin); cell <= cellOf(range.end - 1); ++cell) cells_[cell] = 1;
    return fits;
  }

  // It has no branch that depends on the words.
  bool mayHoldWordOf(ByteView bytes) const {
    std::uint8_t found = 0;
    if (!span_.empty()) forEachWord(bytes, [&](std::uint64_t word) { found |= cells_[cellOf(word)]; });
    return found != 0;
  }

 private:
  static constexpr std::uint64_t kCells = 1 << 14;

  std::uint64_t cellOf(std::uint64_t address) const { return std::min((address - span_.begin) >> shift_, kCells); }

  Range span_;
  unsigned shift_ = 0;
  std::array<std::uint8_t, kCells + 1> cells_{};  // the last is for all outside
};

}  // namespace rewarp
