#include "replayer/fuzz/block_sample.h"

#include "kernels/instrumentation/probe.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp {
namespace {

// Those of the wanted blocks, in turn, and then the grid's first, until there are enough.
std::vector<std::uint64_t> clustersOf(const HandOverResult& first, const std::vector<std::uint64_t>& wanted,
                                      std::uint64_t clusters) {
  const std::uint64_t blocks = cpu::volumeOf(first.grid);
  std::set<std::uint64_t> sample;
  const auto add = [&](std::uint64_t block) {
    if (sample.size() >= clusters || block >= blocks) return;
    cpu::Shape position = cpu::positionIn(first.grid, block);
    for (std::size_t axis = 0; axis < 3; ++axis) position[axis] -= position[axis] % first.cluster[axis];
    sample.insert(cpu::numberIn(first.grid, position));
  };
  std::ranges::for_each(wanted, add);
  for (std::uint64_t block = 0; block < blocks && sample.size() < clusters; block += first.cluster[0]) add(block);
  return {sample.begin(), sample.end()};
}

}  // namespace

// Written bytes get most of the room. Of more ranges than that, an even spread is taken, with the first and the last.
std::vector<Stake> stakesOf(const Footprint& footprint) {
  std::vector<Stake> stakes;
  for (const bool isWritten : {false, true}) {
    RangeSet bytes = footprint[isWritten ? Touch::WRITE : Touch::READ];
    bytes.add(footprint[isWritten ? Touch::ATOMIC_WRITE : Touch::ATOMIC_READ]);
    const std::vector<Range>& ranges = bytes.ranges();
    const std::size_t room = isWritten ? probe::kStakes - stakes.size() : probe::kStakes / 4;
    const std::size_t count = std::min(ranges.size(), room);
    for (std::size_t i = 0; i < count; ++i)
      stakes.push_back({ranges[i * (ranges.size() - 1) / std::max<std::size_t>(count - 1, 1)], isWritten});
  }
  return stakes;
}

std::vector<std::uint64_t> sampleOfBlocks(const HandOverResult& first, const std::set<std::uint64_t>& rivals,
                                          std::uint64_t clusters) {
  std::vector<std::uint64_t> wanted = {0};
  wanted.insert(wanted.end(), rivals.begin(), rivals.end());
  // A product that is split along its depth mostly has the splits on its last axis.
  for (std::size_t axis = 3; axis-- > 0;) {
    cpu::Shape neighbour{};
    neighbour[axis] = first.cluster[axis];
    if (neighbour[axis] < first.grid[axis]) wanted.push_back(cpu::numberIn(first.grid, neighbour));
  }
  wanted.push_back(cpu::volumeOf(first.grid) - 1);
  wanted.push_back(cpu::volumeOf(first.grid) - 1 - first.cluster[0]);
  return clustersOf(first, wanted, clusters);
}

std::vector<std::uint64_t> leadingBlocks(const HandOverResult& first, std::uint64_t clusters) {
  return clustersOf(first, {}, clusters);
}

}  // namespace rewarp
