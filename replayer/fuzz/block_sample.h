// Which blocks of a launch the CPU engine runs, when there is no time for all.
#pragma once

#include "replayer/core/observation.h"
#include "replayer/run/hand_over.h"

namespace rewarp {

// As many of a footprint's ranges as a GPU can watch.
std::vector<Stake> stakesOf(const Footprint& footprint);

// At most so many whole clusters, each named by its first block, in rising order. The first is the grid's first, of
// which `first` is the result, and `rivals` are the blocks that conflict with that one. They come next, since a race
// between blocks needs both. Then come its neighbours along each axis, for accesses that a GPU does not show; the
// grid's last clusters, where a kernel meets the edge of its data; and the clusters that follow the first.
std::vector<std::uint64_t> sampleOfBlocks(const HandOverResult& first, const std::set<std::uint64_t>& rivals,
                                          std::uint64_t clusters);
// The same for blocks that wait for those with lower numbers, as in a scan: just the grid's first clusters.
std::vector<std::uint64_t> leadingBlocks(const HandOverResult& first, std::uint64_t clusters);

}  // namespace rewarp
