#pragma once

#include <set>

#include "replayer/core/observation.h"
#include "replayer/simulator/checks/causality.h"

namespace rewarp::cpu {

// Finds the uses of warps, barriers, clusters and loads that PTX leaves undefined, in one launch.
//
// A thread that has ended is not waited for, so an early `return` is no fault. To pass a barrier or a collective by is
// one, and the two look alike when the others get there. The thread's last store tells them apart: it has passed by if
// that store lies on every way from there to the end, and on no way back.
//
// A block's shared memory is there for the others of its cluster only while that block is known to run. So a remote
// access must come behind its start, and before the end of one of its threads.
class UndefinedUseFinder {
 public:
  UndefinedUseFinder(const Launch& launch, Causality& causality, CallSites& sites, Observation& seen)
      : launch_(launch), causality_(causality), sites_(sites), seen_(seen) {}

  void startBlock(const Block& block);
  void endBlock(const Block& block);
  void noteStore(const Warp& warp, Mask lanes, std::uint32_t site) {
    Row<std::uint32_t>& last = stateOf(warp).lastStores;
    for (unsigned lane = 0; lane < kLanes; ++lane) last[lane] = (lanes & kLaneBit[lane]) != 0 ? site : last[lane];
  }
  void arriveAtCollective(const Warp& warp, const Instruction& instruction, Mask lanes);
  void converge(const Warp& warp, Mask lanes);
  void deadlock(const Warp& warp);
  // At a barrier of all threads.
  void waitAtBarrier(const Warp& warp, const Instruction& instruction);
  void releaseBarrier(const Block& block, Mask waiting) { stateOf(block).waiting &= ~waiting; }
  void exit(const Warp& warp, Mask lanes);
  void accessRemote(const Warp& warp, unsigned lane, const PastAccess& access, const Block& owner);
  void loadWritten(const PastAccess& load, const PastAccess& write);

 private:
  using Kind = UndefinedUse::Kind;

  // Of one block.
  struct ThreadAt {
    std::uint32_t thread = 0;
    std::uint32_t site = CallSites::kNone;
  };
  struct Gathering {
    Mask lanes = 0;
    Mask named = 0;
    ThreadAt first;
  };
  struct WarpState {
    Row<std::uint32_t> lastStores;
    std::vector<Gathering> gatherings;
    ThreadAt atBarrier;
  };
  struct BlockState {
    std::vector<WarpState> warps;
    Mask waiting = 0;                                    // the warps at a barrier of all threads
    std::vector<ThreadAt> ended;                         // one for each last store
    std::map<std::uint64_t, PastAccess> remoteAccesses;  // the last of each thread or agent
  };

  BlockState& stateOf(const Block& block) {
    if (recent_.first != &block) recent_ = {&block, &blocks_[&block]};
    return *recent_.second;
  }
  WarpState& stateOf(const Warp& warp) { return stateOf(warp.block).warps[warp.index]; }
  void checkAbsent(const Warp& warp, const Gathering& gathering, Mask ended);
  void checkBypass(const Block& block, ThreadAt waiter, ThreadAt ended);
  // Whether a thread that makes its last store at the second site has passed the first by.
  bool liesBehind(std::uint32_t meeting, std::uint32_t store);
  ThreadSite siteOf(std::uint64_t block, ThreadAt at) const;
  ThreadSite siteOf(const PastAccess& access) const;
  bool isNew(Kind kind, std::uint32_t site);

  const Launch& launch_;
  Causality& causality_;
  CallSites& sites_;
  Observation& seen_;
  std::unordered_map<const Block*, BlockState> blocks_;
  std::pair<const Block*, BlockState*> recent_{};
  std::map<std::pair<std::uint32_t, std::uint32_t>, bool> liesBehind_;
  std::set<std::pair<Kind, std::uint32_t>> reported_;
};

}  // namespace rewarp::cpu
