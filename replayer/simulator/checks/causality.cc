#include "replayer/simulator/checks/causality.h"

namespace rewarp::cpu {
namespace {

constexpr unsigned kLaneBits = 5;
constexpr unsigned kAgentShift = PastAccess::kBlockBits + PastAccess::kThreadBits;
// A subject that is no thread: it stands for the whole launch before a dependent one.
constexpr std::uint64_t kPrimary = std::uint64_t{3} << kAgentShift;

// Added to a subject: only its reads.
constexpr std::uint64_t kReadsOnly = std::uint64_t{4} << kAgentShift;

std::uint64_t subjectOf(Agent agent, std::uint64_t block, std::uint64_t thread) {
  return std::uint64_t{static_cast<std::uint8_t>(agent)} << kAgentShift |
         block % (1U << PastAccess::kBlockBits) << PastAccess::kThreadBits | thread;
}

std::uint64_t subjectOf(Agent agent, const Warp& warp, unsigned lane) {
  return subjectOf(agent, warp.block.number, warp.index * kLanes + lane);
}

VectorClock ofLanes(std::uint64_t laneZero, Mask lanes, std::uint64_t time) {
  if (lanes == kAllLanes) return {laneZero, kLaneBits, time};
  VectorClock all;
  forEachLane(lanes, [&](unsigned lane) { all.join({laneZero + lane, 0, time}); });
  return all;
}

std::size_t groupsOf(Agent agent) { return agent == Agent::Bulk ? 1 : 0; }

}  // namespace

Causality::Thread& Causality::WarpState::thread(unsigned lane) {
  threads.resize(kLanes);
  return threads[lane];
}

VectorClock& Causality::WarpState::ownClockOf(unsigned lane) {
  if ((apart & kLaneBit[lane]) == 0) thread(lane).clock = common;
  apart |= kLaneBit[lane];
  return threads[lane].clock;
}

void Causality::WarpState::joinInto(Mask lanes, VectorClock& to) const {
  if ((lanes & ~apart) != 0) to.join(common);
  const VectorClock* last = &common;
  if ((lanes & ~apart) == 0) to.join(*(last = &threads[firstLane(lanes)].clock));
  forEachLane(lanes & apart, [&](unsigned lane) {
    if (threads[lane].clock != *last) to.join(*(last = &threads[lane].clock));
  });
}

Causality::BlockState& Causality::stateOf(const Block& block) {
  if (recent_.first != &block) recent_ = {&block, &blocks_[&block]};
  return *recent_.second;
}

void Causality::startBlock(const Block& block) {
  BlockState& state = stateOf(block);
  state.warps.clear();
  state.warps.resize(block.warps.size());
  state.barriers.fill({});
  state.cluster = {};
}

void Causality::forget(Range places) {
  for (auto at = flags_.lower_bound(places.begin); at != flags_.lower_bound(places.end); at = flags_.erase(at)) {
    flagCount_ -= at->second.size();
  }
  memoryBarriers_.erase(memoryBarriers_.lower_bound(places.begin), memoryBarriers_.lower_bound(places.end));
}

bool Causality::isPastInWarp(const Warp& warp, std::uint64_t time, bool writes) {
  const WarpState& state = stateOf(warp);
  return time < state.metAt || (!writes && time < state.convergedAt);
}

bool Causality::precedes(const PastAccess& past, const Warp& warp, unsigned lane) {
  const std::uint64_t subject = subjectOf(past.agent, past.block, past.thread);
  const std::uint64_t distance = subject ^ subjectOf(Agent::Thread, warp, lane);
  if (distance == 0 || (distance >> PastAccess::kThreadBits == 0 && past.time < warp.block.settledAt)) return true;
  if (distance < kLanes && isPastInWarp(warp, past.time, past.writes)) return true;
  const VectorClock& clock = stateOf(warp).clockOf(lane);
  return clock.covers(subject, past.time) || (!past.writes && clock.covers(kReadsOnly + subject, past.time));
}

bool Causality::precedesAllLanes(const WarpAccess& past, const Warp& warp) {
  const std::uint64_t subject = subjectOf(Agent::Thread, past.block, std::uint64_t{past.warp} * kLanes);
  if (subject == subjectOf(Agent::Thread, warp, 0) && isPastInWarp(warp, past.time, past.writes)) return true;
  return stateOf(warp).common.covers(subject, past.time, kLaneBits);
}

bool Causality::wouldPrecedeAfterFence(const PastAccess& past, const Warp& warp, unsigned lane) {
  const std::vector<Thread>& threads = stateOf(warp).threads;
  if (threads.empty() || !threads[lane].rareState) return false;
  return std::ranges::any_of(threads[lane].rareState->observed, [&](const VectorClock& observed) {
    return observed.covers(subjectOf(past.agent, past.block, past.thread), past.time);
  });
}

std::uint64_t Causality::clusterOf(std::uint64_t block) const {
  const Shape at = positionIn(launch_.grid, block);
  const Shape& size = launch_.cluster;
  return (std::uint64_t{at[2] / size[2]} * launch_.grid[1] + at[1] / size[1]) * launch_.grid[0] + at[0] / size[0];
}

Scope Causality::scopeAround(std::uint64_t block, std::uint64_t other) const {
  if (block == other) return Scope::Block;
  return launch_.explicitCluster && clusterOf(block) == clusterOf(other) ? Scope::Cluster : Scope::Device;
}

template <class Visit>
void Causality::forEachDomain(const Warp& warp, Scope widest, Visit visit) const {
  const auto in = [&](Scope scope, std::uint64_t number) {
    visit(static_cast<std::size_t>(scope), std::pair(scope, number));
  };
  in(Scope::Block, warp.block.number);
  if (widest >= Scope::Cluster && launch_.explicitCluster) in(Scope::Cluster, clusterOf(warp.block.number));
  if (widest == Scope::Device) in(Scope::Device, 0);
}

// Puts the plain times into the vector clocks, before another thread acquires from those.
void Causality::materialize(const Warp& warp) {
  WarpState& state = stateOf(warp);
  const std::uint64_t since = std::exchange(state.materializedAt, now_);
  const std::uint64_t own = subjectOf(Agent::Thread, warp, 0);
  VectorClock incoming;
  if (warp.block.settledAt > since) incoming.join({own, PastAccess::kThreadBits, warp.block.settledAt});
  if (state.metAt > since) incoming.join({own, kLaneBits, state.metAt});
  if (state.convergedAt > since) incoming.join({kReadsOnly + own, kLaneBits, state.convergedAt});
  if (!incoming.empty()) acquire(warp, kAllLanes, incoming);
}

VectorClock Causality::clockToRelease(const Warp& warp, Mask lanes) {
  materialize(warp);
  VectorClock all = ofLanes(subjectOf(Agent::Thread, warp, 0), lanes, ++now_);
  stateOf(warp).joinInto(lanes, all);
  return all;
}

// Lanes that shared a clock before share the result.
void Causality::acquire(const Warp& warp, Mask lanes, const VectorClock& incoming) {
  WarpState& state = stateOf(warp);
  VectorClock before;
  VectorClock after = incoming;
  const auto update = [&](VectorClock& clock) {
    if (clock != before) (after = before = clock).join(incoming);
    clock = after;
  };
  if (lanes == kAllLanes) {
    update(state.common);
    lanes = state.apart;
  }
  forEachLane(lanes, [&](unsigned lane) { update(state.ownClockOf(lane)); });
}

void Causality::observe(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering) {
  if (ordering.acquires) acquireEarlierReads(warp, lane, place, ordering.scope);
  const auto flag = flags_.find(place);
  if (flag == flags_.end()) return;
  WarpState& state = stateOf(warp);
  forEachDomain(warp, ordering.scope, [&](std::size_t scope, const auto& domain) {
    const auto released = flag->second.find(domain);
    if (released == flag->second.end()) return;
    if (ordering.acquires) return state.ownClockOf(lane).join(released->second);
    RareState& rare = state.thread(lane).rare();
    rare.observed[scope].join(released->second);
    rare.observedAt[place][scope].join(released->second);
  });
}

void Causality::acquireEarlierReads(const Warp& warp, unsigned lane, std::uint64_t place, Scope widest) {
  WarpState& state = stateOf(warp);
  if (state.threads.empty() || !state.threads[lane].rareState) return;
  const auto& observedAt = state.threads[lane].rareState->observedAt;
  const auto earlier = observedAt.find(place);
  if (earlier == observedAt.end()) return;
  forEachDomain(warp, widest,
                [&](std::size_t scope, const auto&) { state.ownClockOf(lane).join(earlier->second[scope]); });
}

void Causality::publish(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering) {
  if (!ordering.updates) forget(Range::sized(place, 1));
  Thread& thread = stateOf(warp).thread(lane);
  if (!ordering.releases && !thread.rareState) return;
  RareState& rare = thread.rare();
  if (ordering.releases) {
    const VectorClock own = clockToRelease(warp, kLaneBit[lane]);
    std::fill_n(rare.releasedAt[place].begin(), static_cast<std::size_t>(ordering.scope) + 1, own);
  }
  const auto earlier = rare.releasedAt.find(place);
  forEachDomain(warp, ordering.scope, [&](std::size_t scope, const auto& domain) {
    VectorClock released = ordering.releases ? VectorClock() : rare.fenced[scope];
    if (earlier != rare.releasedAt.end()) released.join(earlier->second[scope]);
    if (released.empty()) return;
    const auto [entry, isNew] = flags_[place].try_emplace(domain);
    flagCount_ += isNew;
    entry->second.join(released);
  });
}

void Causality::fence(const Warp& warp, Mask lanes, Ordering ordering) {
  const auto scopes = static_cast<std::size_t>(ordering.scope) + 1;
  forEachLane(lanes, [&](unsigned lane) {
    Thread& thread = stateOf(warp).thread(lane);
    for (std::size_t scope = 0; ordering.acquires && scope < scopes; ++scope) {
      const VectorClock observed = std::exchange(thread.rare().observed[scope], {});
      if (!observed.empty()) stateOf(warp).ownClockOf(lane).join(observed);
    }
    if (ordering.releases) std::fill_n(thread.rare().fenced.begin(), scopes, clockToRelease(warp, kLaneBit[lane]));
    // The widest fence does for every place what these would.
    if (ordering.scope == Scope::Device && ordering.acquires) thread.rare().observedAt.clear();
    if (ordering.scope == Scope::Device && ordering.releases) thread.rare().releasedAt.clear();
  });
}

void Causality::converge(const Warp& warp, Mask lanes) {
  if (lanes == kAllLanes) {
    stateOf(warp).convergedAt = ++now_;
    return;
  }
  acquire(warp, lanes, ofLanes(kReadsOnly + subjectOf(Agent::Thread, warp, 0), lanes, ++now_));
}

void Causality::meet(const Warp& warp, Mask lanes) {
  WarpState& state = stateOf(warp);
  if (lanes == kAllLanes) {
    VectorClock all;
    state.joinInto(lanes, all);
    state.common = all;
    state.apart = 0;
    state.metAt = ++now_;
    return;
  }
  const VectorClock all = clockToRelease(warp, lanes);
  forEachLane(lanes, [&](unsigned lane) { state.ownClockOf(lane) = all; });
}

// The clock of a warp that waits cannot change, so it is read only when the barrier is released.
void Causality::arrive(const Warp& warp, std::uint32_t barrier) {
  if (warp.atBarrier) {
    stateOf(warp).arrivedAt = ++now_;
    return;
  }
  const VectorClock all = clockToRelease(warp, kAllLanes);
  stateOf(warp.block).barriers.at(barrier).join(all);
}

void Causality::release(Block& block, std::uint32_t barrier, Mask waiting) {
  BlockState& state = stateOf(block);
  const bool all = (block.liveWarps & ~waiting) == 0;
  VectorClock incoming = std::exchange(state.barriers.at(barrier), {});
  forEachLane(waiting, [&](unsigned index) {
    const WarpState& warp = state.warps[index];
    warp.joinInto(kAllLanes, incoming);
    if (!all) incoming.join({subjectOf(Agent::Thread, block.warps[index], 0), kLaneBits, warp.arrivedAt});
  });
  if (all) block.settledAt = ++now_;
  forEachLane(waiting, [&](unsigned index) {
    state.warps[index].common = incoming;
    state.warps[index].apart = 0;
  });
}

void Causality::arriveInCluster(const Warp& warp, Mask lanes) {
  const VectorClock all = clockToRelease(warp, lanes);
  stateOf(warp.block.cluster.blocks.front()).cluster.current.join(all);
}

void Causality::releaseCluster(const Cluster& cluster) {
  Phases& phases = stateOf(cluster.blocks.front()).cluster;
  phases.ended = std::exchange(phases.current, {});
}

void Causality::waitInCluster(const Warp& warp, Mask lanes) {
  acquire(warp, lanes, stateOf(warp.block.cluster.blocks.front()).cluster.ended);
}

void Causality::signalBarrier(const Warp& warp, unsigned lane, std::uint64_t place, Agent agent, bool endsPhase) {
  Phases& phases = memoryBarriers_[place];
  phases.current.join(clockToRelease(warp, kLaneBit[lane]));
  if (agent != Agent::Thread) phases.current.join({subjectOf(agent, warp, lane), 0, now_});
  if (endsPhase) phases.ended = phases.current;
}

void Causality::passBarrier(const Warp& warp, unsigned lane, std::uint64_t place) {
  stateOf(warp).ownClockOf(lane).join(memoryBarriers_[place].ended);
}

void Causality::commitCopies(const Warp& warp, Mask lanes, Agent agent) {
  ++now_;
  forEachLane(lanes, [&](unsigned lane) { stateOf(warp).thread(lane).rare().groups[groupsOf(agent)].push_back(now_); });
}

void Causality::awaitCopies(const Warp& warp, Mask lanes, Agent agent, std::uint32_t groupsLeft) {
  forEachLane(lanes, [&](unsigned lane) {
    Thread& thread = stateOf(warp).thread(lane);
    std::vector<std::uint64_t>& groups = thread.rare().groups[groupsOf(agent)];
    if (groups.size() <= groupsLeft) return;
    const auto firstLeft = groups.end() - groupsLeft;
    stateOf(warp).ownClockOf(lane).join({subjectOf(agent, warp, lane), 0, firstLeft[-1]});
    groups.erase(groups.begin(), firstLeft);
  });
}

void Causality::awaitPrimary(const Warp& warp, Mask lanes) { acquire(warp, lanes, {kPrimary, 0, 1}); }

bool Causality::followsPrimary(const Warp& warp, unsigned lane) {
  return stateOf(warp).clockOf(lane).covers(kPrimary, 0);
}

}  // namespace rewarp::cpu
