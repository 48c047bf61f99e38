#include "replayer/simulator/checks/idle_readers.h"

namespace rewarp::cpu {

IdleReaders::Pair IdleReaders::pairOf(const PastAccess& a, const PastAccess& b) {
  return std::minmax<std::uint32_t>(
      {static_cast<std::uint32_t>(a.instruction), static_cast<std::uint32_t>(b.instruction)});
}

void IdleReaders::noteRace(const PastAccess& a, const PastAccess& b) {
  const PastAccess& read = a.writes ? b : a;
  const bool isOfOtherWarp = a.block == b.block && a.thread / kLanes != b.thread / kLanes;
  if (read.writes || read.strong || read.agent != Agent::Thread || !isOfOtherWarp) {
    areIdle_[pairOf(a, b)] = false;
    return;
  }
  const std::uint64_t time = read.time;
  const auto [first, isNew] = readsOfBlocks_[read.block].try_emplace({pairOf(a, b), read.thread / kLanes}, time);
  first->second = std::min(first->second, time);
}

void IdleReaders::endBlock(const Block& block, SyncHistory& history, std::vector<ThreadRace>& races) {
  if (const auto reads = readsOfBlocks_.extract(block.number % (1U << PastAccess::kBlockBits))) {
    for (const auto& [reader, time] : reads.mapped()) {
      const auto [pair, warp] = reader;
      areIdle_.try_emplace(pair, true).first->second &= history.trailOf(block.warps[warp]).writesUntil <= time;
    }
  }
  for (const auto& [pair, place] : reports_) races[place].isReadUnused = areIdle_.contains(pair) && areIdle_.at(pair);
}

}  // namespace rewarp::cpu
