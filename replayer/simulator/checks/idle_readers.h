#pragma once

#include <map>

#include "replayer/core/observation.h"
#include "replayer/simulator/checks/cell.h"
#include "replayer/simulator/checks/sync_history.h"

namespace rewarp::cpu {

// Finds the races whose reads lead nowhere.
//
// When a tile has fewer elements than the block has threads, Triton lets the spare warps repeat all loads and sums, and
// masks only their stores. In a kernel that works in place those loads race with the stores of the other warps. But a
// warp that writes nothing after its read has no way to pass the value on.
class IdleReaders {
 public:
  // For each time that two accesses race, whether or not that is reported.
  void noteRace(const PastAccess& a, const PastAccess& b);
  // That race now has this place in `Observation::threadRaces`.
  void noteReport(const PastAccess& a, const PastAccess& b, std::size_t place) {
    reports_.emplace_back(pairOf(a, b), place);
  }
  void endBlock(const Block& block, SyncHistory& history, std::vector<ThreadRace>& races);

 private:
  using Pair = std::pair<std::uint32_t, std::uint32_t>;              // of instructions
  using Reads = std::map<std::pair<Pair, unsigned>, std::uint64_t>;  // the time of the first, by pair and warp

  static Pair pairOf(const PastAccess& a, const PastAccess& b);

  std::map<std::uint64_t, Reads> readsOfBlocks_;
  std::map<Pair, bool> areIdle_;  // in all that is known so far
  std::vector<std::pair<Pair, std::size_t>> reports_;
};

}  // namespace rewarp::cpu
