// How mbarriers, copies and products order accesses.
//
// An mbarrier tells a waiter of two things: what the threads that arrived have released, and the copies that ended on
// it. A copy releases nothing else of its thread's. So the accesses of such copies have the barrier as their subject.
//
// An arrival and a wait in two blocks order stores only if both have the cluster's scope. With a block's scope they
// still order reads, and copies and products that were waited for: those are over, and need no cache to be flushed.
// CUTLASS frees the stages of a cluster in that way.
#include "replayer/simulator/checks/causality.h"
#include "replayer/simulator/checks/subjects.h"

namespace rewarp::cpu {
namespace {

std::size_t groupsOf(Agent agent) { return agent == Agent::GroupCopy ? 1 : 0; }

}  // namespace

// A copy whose barrier is not known yet keeps its agent as its subject, which no clock covers.
std::uint64_t Causality::subjectOfPast(const PastAccess& past) const {
  const std::uint64_t subject = subjectOf(past.agent, past.block, past.thread);
  const auto known = past.agent == Agent::BarrierCopy ? completions_.find(subject) : completions_.end();
  if (known == completions_.end()) return subject;
  const auto next = std::ranges::upper_bound(known->second, std::uint64_t{past.time}, {}, &Completion::time);
  return next == known->second.end() ? subject : next->subject;
}

bool Causality::hasReadSource(const PastAccess& past, const Warp& warp, unsigned lane) {
  return stateOf(warp).clockOf(lane).covers(kReadsOnly + subjectOfPast(past), past.time);
}

Causality::MemoryBarrier& Causality::barrierAt(std::uint64_t place) {
  MemoryBarrier& barrier = memoryBarriers_[place];
  if (barrier.subject == 0) barrier.subject = kBarrierSubjects + barrierCount_++;
  return barrier;
}

void Causality::initBarrier(std::uint64_t place) { memoryBarriers_.erase(place); }

void Causality::arriveAtBarrier(const Warp& warp, unsigned lane, std::uint64_t place, bool isRemote,
                                Ordering ordering) {
  MemoryBarrier& barrier = barrierAt(place);
  const CausalClock own = clockToRelease(warp, kLaneBit[lane]);
  if (!ordering.releases) barrier.near.current.join(own.restrictedTo(View::Executed));
  const CausalClock inBlock = ordering.releases ? own : fencedClock(warp, kLaneBit[lane], Scope::Block);
  if (!isRemote) return barrier.near.current.join(inBlock);
  barrier.near.current.join(inBlock.restrictedTo(View::ButStores));
  const bool isWide = ordering.releases && ordering.scope >= Scope::Cluster;
  barrier.far.current.join(isWide ? own : fencedClock(warp, kLaneBit[lane], Scope::Cluster));
}

CausalClock Causality::directCopies(const Warp& warp, unsigned lane, Agent agent, std::uint64_t place) {
  const std::uint64_t own = subjectOf(agent, warp, lane);
  if (agent != Agent::BarrierCopy) return {own, 0, ++now_};
  const std::uint64_t subject = barrierAt(place).subject;
  std::vector<Completion>& completions = completions_[own];
  if (completions.empty() || completions.back().subject != subject) {
    completions.push_back({0, subject});
    ++completionCount_;
  }
  completions.back().time = ++now_;
  return {subject, 0, now_};
}

void Causality::endPhase(std::uint64_t place) {
  MemoryBarrier& barrier = barrierAt(place);
  barrier.near.ended = barrier.near.current;
  barrier.far.ended = barrier.far.current;
}

void Causality::passBarrier(const Warp& warp, Mask lanes, std::uint64_t place, Ordering ordering) {
  const MemoryBarrier& barrier = barrierAt(place);
  if (ordering.acquires) {
    acquire(warp, lanes, barrier.near.ended);
  } else {
    acquire(warp, lanes, barrier.near.ended.restrictedTo(View::Executed));
    observeClock(warp, lanes, Scope::Block, barrier.near.ended);
  }
  if (ordering.acquires && ordering.scope >= Scope::Cluster) {
    acquire(warp, lanes, barrier.far.ended);
  } else {
    observeClock(warp, lanes, Scope::Cluster, barrier.far.ended);
  }
}

void Causality::commitCopies(const Warp& warp, Mask lanes, Agent agent) {
  ++now_;
  forEachLane(lanes, [&](unsigned lane) { stateOf(warp).thread(lane).rare().groups[groupsOf(agent)].push_back(now_); });
}

void Causality::awaitCopies(const Warp& warp, Mask lanes, Agent agent, std::uint32_t groupsLeft, bool onlyReads) {
  forEachLane(lanes, [&](unsigned lane) {
    Thread& thread = stateOf(warp).thread(lane);
    std::vector<std::uint64_t>& groups = thread.rare().groups[groupsOf(agent)];
    if (groups.size() <= groupsLeft) return;
    const auto firstLeft = groups.end() - groupsLeft;
    const std::uint64_t subject = subjectOf(agent, warp, lane) + (onlyReads ? kReadsOnly : 0);
    stateOf(warp).ownClockOf(lane).join({subject, 0, firstLeft[-1]});
    if (!onlyReads) groups.erase(groups.begin(), firstLeft);
  });
}

void Causality::awaitProducts(const Warp& warp, Mask lanes, std::span<const Warp> warpgroup, std::uint64_t groups) {
  CausalClock ended;
  for (const Warp& member : warpgroup) {
    const std::vector<std::uint64_t>& committed = stateOf(member).productGroups;
    if (!committed.empty())
      ended.join({subjectOf(Agent::Product, member, 0), kLaneBits, committed[std::min(groups, committed.size()) - 1]});
  }
  acquire(warp, lanes, ended);
}

}  // namespace rewarp::cpu
