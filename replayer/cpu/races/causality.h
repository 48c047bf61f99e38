#pragma once

#include <map>
#include <unordered_map>

#include "replayer/cpu/machine/grid.h"
#include "replayer/cpu/races/knowledge.h"
#include "replayer/cpu/races/shadow.h"

namespace rewarp::cpu {

// The causality order of the PTX memory model, for one launch: what each thread knows of the others' accesses.
//
// One clock serves all threads, and ticks whenever something is published. Asynchronous copies are made by agents
// beside their thread, which itself learns of them only by waiting. A `place` is an address, made unique for shared
// memory.
class Causality {
 public:
  explicit Causality(const Launch& launch) : launch_(launch) {}

  void startBlock(const Block& block);
  void forget(Range places);

  std::uint64_t now() const { return now_; }
  bool precedes(const PastAccess& past, const Warp& warp, unsigned lane);
  bool wouldPrecedeAfterFence(const PastAccess& past, const Warp& warp, unsigned lane);
  Scope scopeAround(std::uint64_t block, std::uint64_t other) const;
  std::size_t flagCount() const { return flagCount_; }

  // The two halves of a strong access.
  void observe(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering);
  void publish(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering);
  void fence(const Warp& warp, Mask lanes, Ordering ordering);

  // Any other collective. PTX promises no order for it, but no GPU lets a later store of the warp reach an earlier
  // load, and the toolkit's own headers rely on that.
  void converge(const Warp& warp, Mask lanes);
  void meet(const Warp& warp, Mask lanes);
  void arrive(const Warp& warp, std::uint32_t barrier);
  // `all`: every live thread of the block waits there.
  void release(Block& block, std::uint32_t barrier, bool all);
  void arriveInCluster(const Warp& warp, Mask lanes);
  void releaseCluster(const Cluster& cluster);
  void waitInCluster(const Warp& warp, Mask lanes);

  void signalBarrier(const Warp& warp, unsigned lane, std::uint64_t place, Agent agent, bool endsPhase);
  void passBarrier(const Warp& warp, unsigned lane, std::uint64_t place);
  void commitCopies(const Warp& warp, Mask lanes, Agent agent);
  void awaitCopies(const Warp& warp, Mask lanes, Agent agent, std::uint32_t groupsLeft);

  void awaitPrimary(const Warp& warp, Mask lanes);
  bool followsPrimary(const Warp& warp, unsigned lane);

 private:
  static constexpr std::size_t kScopes = 3;
  using ByScope = std::array<Knowledge, kScopes>;

  // What few threads need.
  struct Extras {
    ByScope observed;                                  // that a fence would acquire
    ByScope fenced;                                    // that a strong write would release
    std::array<std::vector<std::uint64_t>, 2> groups;  // when each agent's were committed
  };
  struct Thread {
    Knowledge known;
    std::unique_ptr<Extras> extras;

    Extras& more() { return extras ? *extras : *(extras = std::make_unique<Extras>()); }
  };
  struct Phases {
    Knowledge current;
    Knowledge ended;
  };
  struct BlockState {
    std::vector<Thread> threads;
    std::array<Knowledge, Block::kBarriers> barriers;
    Phases cluster;  // that of rank 0 counts
  };
  // What was released through one place: for each scope, by the number of the block or cluster.
  using Flag = std::map<std::pair<Scope, std::uint64_t>, Knowledge>;

  BlockState& stateOf(const Block& block);
  Thread& threadOf(const Warp& warp, unsigned lane) { return stateOf(warp.block).threads[warp.index * kLanes + lane]; }
  std::uint64_t clusterOf(std::uint64_t block) const;
  template <class Visit>
  void forEachDomain(const Warp& warp, Scope widest, Visit visit) const;
  // What the lanes know, and all that they have done.
  Knowledge gather(const Warp& warp, Mask lanes);
  void teach(const Warp& warp, Mask lanes, const Knowledge& news);

  const Launch& launch_;
  std::uint64_t now_ = 1;
  std::unordered_map<const Block*, BlockState> blocks_;
  std::pair<const Block*, BlockState*> recent_{};
  std::map<std::uint64_t, Flag> flags_;
  std::size_t flagCount_ = 0;  // of their entries
  std::map<std::uint64_t, Phases> memoryBarriers_;
};

}  // namespace rewarp::cpu
