#include "format/model/span_index.h"

#include <numeric>
#include <unordered_map>

namespace rewarp {

SpanIndex::SpanIndex(std::span<const Range> ranges) {
  // A pool hands out the same places again and again, so there are far fewer ends than ranges.
  std::unordered_map<std::uint64_t, std::size_t> leafOf;
  for (const Range range : ranges) {
    leafOf.try_emplace(range.begin);
    leafOf.try_emplace(range.end);
  }
  for (const auto& [end, leaf] : leafOf) ends_.push_back(end);
  std::ranges::sort(ends_);
  for (std::size_t leaf = 0; leaf < leaves(); ++leaf) leafOf[ends_[leaf]] = leaves() + leaf;

  const auto forEachNode = [&](Range range, auto visit) {
    for (std::size_t low = leafOf[range.begin], high = leafOf[range.end]; low < high; low /= 2, high /= 2) {
      if (low % 2 != 0) visit(low++);
      if (high % 2 != 0) visit(--high);
    }
  };
  lists_.resize(2 * leaves() + 1);
  for (const Range range : ranges) forEachNode(range, [&](std::size_t node) { ++lists_[node]; });
  std::partial_sum(lists_.begin(), lists_.end(), lists_.begin());
  numbers_.resize(lists_.back());
  for (std::size_t number = ranges.size(); number-- > 0;)
    forEachNode(ranges[number], [&](std::size_t node) { numbers_[--lists_[node]] = number; });
}

void SpanIndex::forEachLast(Range range, std::uint32_t count, const std::function<void(std::uint32_t)>& visit) const {
  if (range.empty() || ends_.empty() || range.end <= ends_.front()) return;
  const auto leafHolding = [&](std::uint64_t address) {
    return leaves() + (std::ranges::upper_bound(ends_, address) - ends_.begin()) - 1;
  };
  std::size_t low = leafHolding(std::max(range.begin, ends_.front()));
  for (std::size_t high = leafHolding(range.end - 1); high > 0; low /= 2, high /= 2) {
    for (std::size_t node = std::max<std::size_t>(low, 1); node <= high; ++node) {
      const auto list = std::span(numbers_).subspan(lists_[node], lists_[node + 1] - lists_[node]);
      if (const auto behind = std::ranges::lower_bound(list, count); behind != list.begin()) visit(*std::prev(behind));
    }
  }
}

}  // namespace rewarp
