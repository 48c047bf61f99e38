#include "replayer/simulator/checks/causality.h"

#include "replayer/simulator/checks/subjects.h"

namespace rewarp::cpu {
namespace {

CausalClock ofLanes(std::uint64_t laneZero, Mask lanes, std::uint64_t time) {
  if (lanes == kAllLanes) return {laneZero, kLaneBits, time};
  CausalClock all;
  forEachLane(lanes, [&](unsigned lane) { all.join({laneZero + lane, 0, time}); });
  return all;
}

bool coversAccess(const CausalClock& clock, CausalClock::View view, std::uint64_t subject, const PastAccess& past) {
  return clock.coversIn(view, subject, past.time) ||
         (!past.writes && clock.coversIn(view, kReadsOnly + subject, past.time));
}

}  // namespace

Causality::Thread& Causality::WarpState::thread(unsigned lane) {
  threads.resize(kLanes);
  return threads[lane];
}

CausalClock& Causality::WarpState::ownClockOf(unsigned lane) {
  if ((apart & kLaneBit[lane]) == 0) thread(lane).clock = common;
  apart |= kLaneBit[lane];
  return threads[lane].clock;
}

void Causality::WarpState::joinInto(Mask lanes, CausalClock& to) const {
  if ((lanes & ~apart) != 0) to.join(common);
  const CausalClock* last = &common;
  if ((lanes & ~apart) == 0) to.join(*(last = &threads[firstLane(lanes)].clock));
  forEachLane(lanes & apart, [&](unsigned lane) {
    if (threads[lane].clock != *last) to.join(*(last = &threads[lane].clock));
  });
}

void Causality::WarpState::shareClocks() {
  if (apart == 0) return;
  CausalClock all;
  joinInto(kAllLanes, all);
  common = all;
  apart = 0;
}

Causality::BlockState& Causality::stateOf(const Block& block) {
  if (recent_.first != &block) recent_ = {&block, &blocks_[&block]};
  return *recent_.second;
}

void Causality::startBlock(const Block& block) {
  BlockState& state = stateOf(block);
  state.warps.clear();
  state.warps.resize(block.warps.size());
  if (block.cluster.blocks.size() > 1) {
    const CausalClock started(kStartSubjects + block.number, 0, 1);
    for (WarpState& warp : state.warps) warp.common = started;
  }
  state.barriers.fill({});
  state.cluster = {};
}

void Causality::forget(Range places) {
  for (auto at = flags_.lower_bound(places.begin); at != flags_.lower_bound(places.end); at = flags_.erase(at)) {
    flagCount_ -= at->second.size();
  }
  memoryBarriers_.erase(memoryBarriers_.lower_bound(places.begin), memoryBarriers_.lower_bound(places.end));
}

void Causality::forgetAll() {
  flags_.clear();
  completions_.clear();
  flagCount_ = completionCount_ = 0;
}

Causality::Flag Causality::flagAt(std::uint64_t place) const {
  const auto flag = flags_.find(place);
  return flag == flags_.end() ? Flag() : flag->second;
}

Causality::Flag Causality::exchangeFlag(std::uint64_t place, Flag flag) {
  Flag& known = flags_[place];
  flagCount_ += flag.size() - known.size();
  return std::exchange(known, std::move(flag));
}

bool Causality::isPastInWarp(const Warp& warp, std::uint64_t time, bool writes) {
  const WarpState& state = stateOf(warp);
  return time < state.metAt || (!writes && time < state.convergedAt);
}

bool Causality::precedes(const PastAccess& past, bool inShared, const Warp& warp, unsigned lane) {
  const std::uint64_t subject = subjectOfPast(past);
  const std::uint64_t distance = subject ^ subjectOf(Agent::Thread, warp, lane);
  if (distance == 0 || (distance >> PastAccess::kThreadBits == 0 && past.time < warp.block.settledAt)) return true;
  if (distance < kLanes && isPastInWarp(warp, past.time, past.writes)) return true;
  const CausalClock& clock = stateOf(warp).clockOf(lane);
  if (clock.covers(subject, past.time) || (!past.writes && clock.covers(kReadsOnly + subject, past.time))) return true;
  if (!clock.hasViews()) return false;
  const Ordering ordering = launch_.kernel->code[past.instruction].ordering;
  const bool isStore = past.writes && past.agent == Agent::Thread && !(ordering.ofBarrier && ordering.strong);
  return (!isStore && precedesIn(View::ButStores, past, warp, lane)) ||
         (inShared && precedesIn(View::Shared, past, warp, lane)) ||
         (ordering.ofBarrier && !ordering.strong && precedesIn(View::BarrierInits, past, warp, lane));
}

bool Causality::precedesIn(View view, const PastAccess& past, const Warp& warp, unsigned lane) {
  return coversAccess(stateOf(warp).clockOf(lane), view, subjectOfPast(past), past);
}

bool Causality::followsStart(const Warp& warp, unsigned lane, const Block& other) {
  const CausalClock& clock = stateOf(warp).clockOf(lane);
  return clock.covers(kStartSubjects + other.number, 0) ||
         clock.coversIn(View::Executed, kStartSubjects + other.number, 0);
}

const PastAccess* Causality::firstNotBeforeEnd(const Block& block, std::span<const PastAccess> accesses) {
  CausalClock all;
  for (const WarpState& warp : stateOf(block).warps) warp.joinInto(kAllLanes, all);
  all = all.restrictedTo(View::Executed);
  const auto found = std::ranges::find_if_not(
      accesses, [&](const PastAccess& past) { return coversAccess(all, View::Executed, subjectOfPast(past), past); });
  return found == accesses.end() ? nullptr : &*found;
}

bool Causality::precedesAllLanes(const WarpAccess& past, const Warp& warp) {
  const std::uint64_t subject = subjectOf(Agent::Thread, past.block, std::uint64_t{past.warp} * kLanes);
  if (subject == subjectOf(Agent::Thread, warp, 0) && isPastInWarp(warp, past.time, past.writes)) return true;
  return stateOf(warp).common.covers(subject, past.time, kLaneBits);
}

bool Causality::wouldPrecedeAfterFence(const PastAccess& past, const Warp& warp, unsigned lane) {
  const std::vector<Thread>& threads = stateOf(warp).threads;
  if (threads.empty() || !threads[lane].rareState) return false;
  return std::ranges::any_of(threads[lane].rareState->observed, [&](const CausalClock& observed) {
    return observed.covers(subjectOfPast(past), past.time);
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
  CausalClock incoming;
  if (warp.block.settledAt > since) incoming.join({own, PastAccess::kThreadBits, warp.block.settledAt});
  if (state.metAt > since) incoming.join({own, kLaneBits, state.metAt});
  if (state.convergedAt > since) incoming.join({kReadsOnly + own, kLaneBits, state.convergedAt});
  if (!incoming.empty()) acquire(warp, kAllLanes, incoming);
}

CausalClock Causality::clockToRelease(const Warp& warp, Mask lanes) {
  materialize(warp);
  CausalClock all = ofLanes(subjectOf(Agent::Thread, warp, 0), lanes, ++now_);
  stateOf(warp).joinInto(lanes, all);
  return all;
}

// Lanes that shared a clock before share the result.
void Causality::acquire(const Warp& warp, Mask lanes, const CausalClock& incoming) {
  WarpState& state = stateOf(warp);
  CausalClock before;
  CausalClock after = incoming;
  const auto update = [&](CausalClock& clock) {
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
    const CausalClock own = clockToRelease(warp, kLaneBit[lane]);
    std::fill_n(rare.releasedAt[place].begin(), static_cast<std::size_t>(ordering.scope) + 1, own);
  }
  const auto earlier = rare.releasedAt.find(place);
  forEachDomain(warp, ordering.scope, [&](std::size_t scope, const auto& domain) {
    CausalClock released = ordering.releases ? CausalClock() : rare.fenced[scope];
    if (earlier != rare.releasedAt.end()) released.join(earlier->second[scope]);
    if (released.empty()) return;
    const auto [entry, isNew] = flags_[place].try_emplace(domain);
    flagCount_ += isNew;
    entry->second.join(released);
  });
}

void Causality::fence(const Warp& warp, Mask lanes, Ordering ordering, std::optional<View> restriction) {
  const auto scopes = static_cast<std::size_t>(ordering.scope) + 1;
  forEachLane(lanes, [&](unsigned lane) {
    RareState& rare = stateOf(warp).thread(lane).rare();
    for (std::size_t scope = 0; ordering.acquires && scope < scopes; ++scope) {
      const CausalClock observed =
          restriction ? rare.observed[scope].restrictedTo(*restriction) : std::exchange(rare.observed[scope], {});
      if (!observed.empty()) stateOf(warp).ownClockOf(lane).join(observed);
    }
    if (ordering.sequential && launch_.memory.staleSeed) orderSequentially(warp, kLaneBit[lane], ordering.scope);
    const CausalClock own = ordering.releases ? clockToRelease(warp, kLaneBit[lane]) : CausalClock();
    if (restriction) {
      const CausalClock part = own.restrictedTo(*restriction);
      for (CausalClock& fenced : std::span(rare.fenced).first(scopes)) fenced.join(part);
      return;
    }
    if (ordering.releases) std::fill_n(rare.fenced.begin(), scopes, own);
    // The widest fence does for every place what these would.
    if (ordering.scope == Scope::Device && ordering.acquires) rare.observedAt.clear();
    if (ordering.scope == Scope::Device && ordering.releases) rare.releasedAt.clear();
  });
}

void Causality::orderSequentially(const Warp& warp, Mask lanes, Scope scope) {
  forEachDomain(warp, scope, [&](std::size_t, const auto& domain) { acquire(warp, lanes, sequentialFences_[domain]); });
  const CausalClock own = clockToRelease(warp, lanes).restrictedTo(View::Sequential);
  forEachDomain(warp, scope, [&](std::size_t, const auto& domain) { sequentialFences_[domain].join(own); });
}

// The lanes fence each other's accesses too. That shows only where those are ordered in another way.
void Causality::fenceProxy(const Warp& warp, Mask lanes, View proxy) {
  acquire(warp, lanes, clockToRelease(warp, lanes).restrictedTo(proxy));
}

CausalClock Causality::fencedClock(const Warp& warp, Mask lanes, Scope scope) {
  CausalClock all;
  const std::vector<Thread>& threads = stateOf(warp).threads;
  forEachLane(threads.empty() ? 0 : lanes, [&](unsigned lane) {
    if (threads[lane].rareState) all.join(threads[lane].rareState->fenced[static_cast<std::size_t>(scope)]);
  });
  return all;
}

void Causality::observeClock(const Warp& warp, Mask lanes, Scope scope, const CausalClock& incoming) {
  forEachLane(incoming.empty() ? 0 : lanes, [&](unsigned lane) {
    stateOf(warp).thread(lane).rare().observed[static_cast<std::size_t>(scope)].join(incoming);
  });
}

// The lanes also share what each has acquired: cooperative groups let one acquire, and tell the others by a shuffle.
void Causality::converge(const Warp& warp, Mask lanes) {
  WarpState& state = stateOf(warp);
  if (lanes == kAllLanes) {
    state.convergedAt = ++now_;
    state.shareClocks();
    return;
  }
  CausalClock all = ofLanes(kReadsOnly + subjectOf(Agent::Thread, warp, 0), lanes, ++now_);
  if ((state.apart & lanes) != 0) state.joinInto(lanes, all);
  acquire(warp, lanes, all);
}

void Causality::meet(const Warp& warp, Mask lanes) {
  WarpState& state = stateOf(warp);
  if (lanes == kAllLanes) {
    state.shareClocks();
    state.metAt = ++now_;
    return;
  }
  const CausalClock all = clockToRelease(warp, lanes);
  forEachLane(lanes, [&](unsigned lane) { state.ownClockOf(lane) = all; });
}

// The clock of a warp that waits cannot change, so it is read only when the barrier is released.
void Causality::arrive(const Warp& warp, std::uint32_t barrier) {
  if (warp.atBarrier) {
    stateOf(warp).arrivedAt = ++now_;
    return;
  }
  const CausalClock all = clockToRelease(warp, kAllLanes);
  stateOf(warp.block).barriers.at(barrier).join(all);
}

void Causality::release(Block& block, std::uint32_t barrier, Mask waiting) {
  BlockState& state = stateOf(block);
  const bool all = (block.liveWarps & ~waiting) == 0;
  CausalClock incoming = std::exchange(state.barriers.at(barrier), {});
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

void Causality::arriveInCluster(const Warp& warp, Mask lanes, bool releases) {
  CausalClock all = clockToRelease(warp, lanes);
  if (!releases) {
    all = all.restrictedTo(View::Executed);
    all.join(fencedClock(warp, lanes, Scope::Cluster));
  }
  stateOf(warp.block.cluster.blocks.front()).cluster.current.join(all);
}

void Causality::releaseCluster(const Cluster& cluster) {
  Phases& phases = stateOf(cluster.blocks.front()).cluster;
  phases.ended = std::exchange(phases.current, {});
}

void Causality::waitInCluster(const Warp& warp, Mask lanes) {
  acquire(warp, lanes, stateOf(warp.block.cluster.blocks.front()).cluster.ended);
}

void Causality::awaitPrimary(const Warp& warp, Mask lanes) { acquire(warp, lanes, {kPrimarySubject, 0, 1}); }

bool Causality::followsPrimary(const Warp& warp, unsigned lane) {
  return stateOf(warp).clockOf(lane).covers(kPrimarySubject, 0);
}

}  // namespace rewarp::cpu
