#pragma once

#include <map>
#include <unordered_map>

#include "replayer/simulator/checks/causal_clock.h"
#include "replayer/simulator/checks/shadow_page.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

// The causality order of the PTX memory model, for one launch: which accesses happen before a thread's next one.
//
// Each thread has a vector clock. A release copies it into the flag or barrier that is written, and an acquire joins it
// from there, for each scope apart. One counter gives all threads their times, and ticks at each release. A clock for
// every thread would be far too slow, so the common cases are plain times: all that a block did before its last full
// barrier happens before all that it does later, and likewise for a warp. Those times are put into the vector clocks
// only when a thread releases to somebody else.
//
// PTX makes a release of a place, or a fence, and any later strong write of that thread to the place one release
// pattern; and a strong read, and a later acquire of the place or a fence, one acquire pattern. Between the two, only
// updates carry what was released on. A write by another thread ends that.
//
// Copies and products are made by agents beside their thread, which is ordered after them only by waiting. That part is
// in causality_async.cc. A `place` is an address, made unique for shared memory.
class Causality {
 public:
  using View = CausalClock::View;
  // What was released through one place: for each scope, by the number of the block or cluster.
  using Flag = std::map<std::pair<Scope, std::uint64_t>, CausalClock>;

  explicit Causality(const Launch& launch) : launch_(launch) {}

  void startBlock(const Block& block);
  void forget(Range places);

  std::uint64_t now() const { return now_; }
  bool precedes(const PastAccess& past, bool inShared, const Warp& warp, unsigned lane);
  // By that view alone.
  bool precedesIn(View view, const PastAccess& past, const Warp& warp, unsigned lane);
  // Of a copy that does not precede the thread.
  bool hasReadSource(const PastAccess& past, const Warp& warp, unsigned lane);
  // These two ask only whether the one must have come first, as it does behind a relaxed barrier.
  bool followsStart(const Warp& warp, unsigned lane, const Block& other);
  const PastAccess* firstNotBeforeEnd(const Block& block, std::span<const PastAccess> accesses);
  // A quick test for all lanes at once. It may answer no where `precedes` would answer yes for each.
  bool precedesAllLanes(const WarpAccess& past, const Warp& warp);
  bool wouldPrecedeAfterFence(const PastAccess& past, const Warp& warp, unsigned lane);
  Scope scopeAround(std::uint64_t block, std::uint64_t other) const;
  bool areMorallyStrong(const PastAccess& a, const PastAccess& b) const {
    return a.strong && b.strong && scopeAround(a.block, b.block) <= std::min<Scope>(a.scope, b.scope);
  }
  // With their share of the trees.
  std::uint64_t bytesOfFlags() const { return flagCount_ * 512 + completionCount_ * sizeof(Completion); }
  void forgetAll();
  // For a load or store that takes an earlier place among those of a flag.
  Flag flagAt(std::uint64_t place) const;
  Flag exchangeFlag(std::uint64_t place, Flag flag);

  // The two halves of a strong access.
  void observe(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering);
  void publish(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering);
  void fence(const Warp& warp, Mask lanes, Ordering ordering, std::optional<View> restriction);
  void fenceProxy(const Warp& warp, Mask lanes, View proxy);

  // Any other collective. PTX promises no order for it, but no GPU lets a later store of the warp reach an earlier
  // load, and the toolkit's own headers rely on that.
  void converge(const Warp& warp, Mask lanes);
  void meet(const Warp& warp, Mask lanes);
  void arrive(const Warp& warp, std::uint32_t barrier);
  // `waiting` has a bit for each warp.
  void release(Block& block, std::uint32_t barrier, Mask waiting);
  void arriveInCluster(const Warp& warp, Mask lanes, bool releases);
  void releaseCluster(const Cluster& cluster);
  void waitInCluster(const Warp& warp, Mask lanes);

  // Of an mbarrier. `ordering` is what the statement says.
  void initBarrier(std::uint64_t place);
  void arriveAtBarrier(const Warp& warp, unsigned lane, std::uint64_t place, bool isRemote, Ordering ordering);
  // The thread's copies so far are to end on that barrier. The result goes to `completeCopies` when they have.
  CausalClock directCopies(const Warp& warp, unsigned lane, Agent agent, std::uint64_t place);
  void completeCopies(std::uint64_t place, const CausalClock& copies) { barrierAt(place).near.current.join(copies); }
  void endPhase(std::uint64_t place);
  void passBarrier(const Warp& warp, Mask lanes, std::uint64_t place, Ordering ordering);

  void commitCopies(const Warp& warp, Mask lanes, Agent agent);
  void awaitCopies(const Warp& warp, Mask lanes, Agent agent, std::uint32_t groupsLeft, bool onlyReads);
  void commitProducts(const Warp& warp) { stateOf(warp).productGroups.push_back(++now_); }
  // For the first so many groups of all those warps.
  void awaitProducts(const Warp& warp, Mask lanes, std::span<const Warp> warpgroup, std::uint64_t groups);

  void awaitPrimary(const Warp& warp, Mask lanes);
  bool followsPrimary(const Warp& warp, unsigned lane);

 private:
  static constexpr std::size_t kScopes = 3;
  using ByScope = std::array<CausalClock, kScopes>;

  // Only threads that use fences, flags or asynchronous copies need this.
  struct RareState {
    ByScope observed;                                  // that a fence would acquire
    ByScope fenced;                                    // that a strong write would release
    std::map<std::uint64_t, ByScope> observedAt;       // by place: what a later acquire of that place would, too
    std::map<std::uint64_t, ByScope> releasedAt;       // and what a later strong write to it releases again
    std::array<std::vector<std::uint64_t>, 2> groups;  // when each agent's were committed
  };
  struct Thread {
    CausalClock clock;  // if its warp has it `apart`
    std::unique_ptr<RareState> rareState;

    RareState& rare() { return rareState ? *rareState : *(rareState = std::make_unique<RareState>()); }
  };
  // The lanes of most warps share one clock, and their own synchronisation is kept as plain times.
  struct WarpState {
    CausalClock common;
    Mask apart = 0;                    // lanes with a clock of their own
    std::uint64_t metAt = 0;           // all its lanes' accesses before this time happen before their later ones
    std::uint64_t convergedAt = 0;     // the same, of their reads
    std::uint64_t materializedAt = 0;  // the vector clocks include the plain times up to this one
    std::uint64_t arrivedAt = 0;       // at the barrier where it waits
    std::vector<Thread> threads;       // none until one is needed
    std::vector<std::uint64_t> productGroups;  // when each was committed

    const CausalClock& clockOf(unsigned lane) const {
      return (apart & kLaneBit[lane]) != 0 ? threads[lane].clock : common;
    }
    Thread& thread(unsigned lane);
    CausalClock& ownClockOf(unsigned lane);
    void joinInto(Mask lanes, CausalClock& to) const;
    // All lanes get the join of their clocks.
    void shareClocks();
  };
  struct Phases {
    CausalClock current;
    CausalClock ended;
  };
  struct MemoryBarrier {
    Phases near;  // what any wait acquires
    Phases far;   // what other blocks released, for a wait of the cluster's scope
    std::uint64_t subject = 0;
  };
  // A thread's copies before that time, and since its last such entry, end on that barrier.
  struct Completion {
    std::uint64_t time = 0;
    std::uint64_t subject = 0;
  };
  struct BlockState {
    std::vector<WarpState> warps;
    std::array<CausalClock, Block::kBarriers> barriers;
    Phases cluster;  // that of rank 0 counts
  };

  BlockState& stateOf(const Block& block);
  WarpState& stateOf(const Warp& warp) { return stateOf(warp.block).warps[warp.index]; }
  bool isPastInWarp(const Warp& warp, std::uint64_t time, bool writes);
  void materialize(const Warp& warp);
  std::uint64_t clusterOf(std::uint64_t block) const;
  template <class Visit>
  void forEachDomain(const Warp& warp, Scope widest, Visit visit) const;
  // The join of the lanes' clocks, with all their own accesses so far.
  CausalClock clockToRelease(const Warp& warp, Mask lanes);
  void acquire(const Warp& warp, Mask lanes, const CausalClock& incoming);
  // What a relaxed arrival releases all the same.
  CausalClock fencedClock(const Warp& warp, Mask lanes, Scope scope);
  // For a later fence to acquire.
  void observeClock(const Warp& warp, Mask lanes, Scope scope, const CausalClock& incoming);
  void orderSequentially(const Warp& warp, Mask lanes, Scope scope);
  std::uint64_t subjectOfPast(const PastAccess& past) const;
  MemoryBarrier& barrierAt(std::uint64_t place);
  void acquireEarlierReads(const Warp& warp, unsigned lane, std::uint64_t place, Scope widest);

  const Launch& launch_;
  std::uint64_t now_ = 1;
  std::unordered_map<const Block*, BlockState> blocks_;
  std::pair<const Block*, BlockState*> recent_{};
  std::map<std::uint64_t, Flag> flags_;
  std::size_t flagCount_ = 0;  // of their entries
  std::map<std::uint64_t, MemoryBarrier> memoryBarriers_;
  std::uint64_t barrierCount_ = 0;
  std::unordered_map<std::uint64_t, std::vector<Completion>> completions_;  // by the subject of the thread's agent
  std::size_t completionCount_ = 0;
  Flag sequentialFences_;  // only while loads may be stale
};

}  // namespace rewarp::cpu
