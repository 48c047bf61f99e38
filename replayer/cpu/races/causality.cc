#include "replayer/cpu/races/causality.h"

namespace rewarp::cpu {
namespace {

constexpr unsigned kLaneBits = 5;
constexpr unsigned kAgentShift = PastAccess::kBlockBits + PastAccess::kThreadBits;
// No thread's: it stands for all of the launch before a dependent one.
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

Knowledge ofLanes(std::uint64_t laneZero, Mask lanes, std::uint64_t time) {
  if (lanes == kAllLanes) return {laneZero, kLaneBits, time};
  Knowledge all;
  forEachLane(lanes, [&](unsigned lane) { all.join({laneZero + lane, 0, time}); });
  return all;
}

std::size_t groupsOf(Agent agent) { return agent == Agent::Bulk ? 1 : 0; }

}  // namespace

Causality::BlockState& Causality::stateOf(const Block& block) {
  if (recent_.first != &block) recent_ = {&block, &blocks_[&block]};
  return *recent_.second;
}

void Causality::startBlock(const Block& block) { (stateOf(block) = {}).threads.resize(block.warps.size() * kLanes); }

void Causality::forget(Range places) {
  for (auto at = flags_.lower_bound(places.begin); at != flags_.lower_bound(places.end); at = flags_.erase(at)) {
    flagCount_ -= at->second.size();
  }
  memoryBarriers_.erase(memoryBarriers_.lower_bound(places.begin), memoryBarriers_.lower_bound(places.end));
}

bool Causality::precedes(const PastAccess& past, const Warp& warp, unsigned lane) {
  const std::uint64_t subject = subjectOf(past.agent, past.block, past.thread);
  if (subject == subjectOf(Agent::Thread, warp, lane)) return true;
  const Knowledge& known = threadOf(warp, lane).known;
  return known.covers(subject, past.time) || (!past.writes && known.covers(kReadsOnly + subject, past.time));
}

bool Causality::wouldPrecedeAfterFence(const PastAccess& past, const Warp& warp, unsigned lane) {
  return std::ranges::any_of(threadOf(warp, lane).more().observed, [&](const Knowledge& observed) {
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

Knowledge Causality::gather(const Warp& warp, Mask lanes) {
  Knowledge all = ofLanes(subjectOf(Agent::Thread, warp, 0), lanes, ++now_);
  const Knowledge* last = nullptr;
  forEachLane(lanes, [&](unsigned lane) {
    const Knowledge& known = threadOf(warp, lane).known;
    if (last == nullptr || known != *last) all.join(*(last = &known));
  });
  return all;
}

// Lanes that knew the same before share the result.
void Causality::teach(const Warp& warp, Mask lanes, const Knowledge& news) {
  Knowledge before;
  Knowledge after = news;
  forEachLane(lanes, [&](unsigned lane) {
    Knowledge& known = threadOf(warp, lane).known;
    if (known != before) (after = before = known).join(news);
    known = after;
  });
}

void Causality::observe(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering) {
  const auto flag = flags_.find(place);
  if (flag == flags_.end()) return;
  Thread& thread = threadOf(warp, lane);
  forEachDomain(warp, ordering.scope, [&](std::size_t scope, const auto& domain) {
    const auto released = flag->second.find(domain);
    if (released == flag->second.end()) return;
    (ordering.acquires ? thread.known : thread.more().observed[scope]).join(released->second);
  });
}

void Causality::publish(const Warp& warp, unsigned lane, std::uint64_t place, Ordering ordering) {
  if (!ordering.updates) forget(Range::sized(place, 1));  // only updates carry a release sequence on
  const Thread& thread = threadOf(warp, lane);
  if (!ordering.releases && !thread.extras) return;
  const Knowledge own = ordering.releases ? gather(warp, kLaneBit[lane]) : Knowledge();
  forEachDomain(warp, ordering.scope, [&](std::size_t scope, const auto& domain) {
    const Knowledge& released = ordering.releases ? own : thread.extras->fenced[scope];
    if (released.empty()) return;
    const auto [entry, isNew] = flags_[place].try_emplace(domain);
    flagCount_ += isNew;
    entry->second.join(released);
  });
}

void Causality::fence(const Warp& warp, Mask lanes, Ordering ordering) {
  const auto scopes = static_cast<std::size_t>(ordering.scope) + 1;
  forEachLane(lanes, [&](unsigned lane) {
    Thread& thread = threadOf(warp, lane);
    for (std::size_t scope = 0; ordering.acquires && scope < scopes; ++scope) {
      thread.known.join(std::exchange(thread.more().observed[scope], {}));
    }
    if (ordering.releases) std::fill_n(thread.more().fenced.begin(), scopes, gather(warp, kLaneBit[lane]));
  });
}

void Causality::converge(const Warp& warp, Mask lanes) {
  teach(warp, lanes, ofLanes(kReadsOnly + subjectOf(Agent::Thread, warp, 0), lanes, ++now_));
}

void Causality::meet(const Warp& warp, Mask lanes) {
  const Knowledge all = gather(warp, lanes);
  forEachLane(lanes, [&](unsigned lane) { threadOf(warp, lane).known = all; });
}

void Causality::arrive(const Warp& warp, std::uint32_t barrier) {
  const Knowledge all = gather(warp, kAllLanes);
  stateOf(warp.block).barriers.at(barrier).join(all);
}

void Causality::release(Block& block, std::uint32_t barrier, bool all) {
  Knowledge news = std::exchange(stateOf(block).barriers.at(barrier), {});
  if (all) news.join({subjectOf(Agent::Thread, block.number, 0), PastAccess::kThreadBits, block.settledAt = ++now_});
  for (const Warp& warp : block.warps) {
    // It holds all that a waiting thread knew.
    if (warp.atBarrier == barrier) forEachLane(warp.alive, [&](unsigned lane) { threadOf(warp, lane).known = news; });
  }
}

void Causality::arriveInCluster(const Warp& warp, Mask lanes) {
  const Knowledge all = gather(warp, lanes);
  stateOf(warp.block.cluster.blocks.front()).cluster.current.join(all);
}

void Causality::releaseCluster(const Cluster& cluster) {
  Phases& phases = stateOf(cluster.blocks.front()).cluster;
  phases.ended = std::exchange(phases.current, {});
}

void Causality::waitInCluster(const Warp& warp, Mask lanes) {
  teach(warp, lanes, stateOf(warp.block.cluster.blocks.front()).cluster.ended);
}

void Causality::signalBarrier(const Warp& warp, unsigned lane, std::uint64_t place, Agent agent, bool endsPhase) {
  Phases& phases = memoryBarriers_[place];
  phases.current.join(gather(warp, kLaneBit[lane]));
  if (agent != Agent::Thread) phases.current.join({subjectOf(agent, warp, lane), 0, now_});
  if (endsPhase) phases.ended = phases.current;
}

void Causality::passBarrier(const Warp& warp, unsigned lane, std::uint64_t place) {
  threadOf(warp, lane).known.join(memoryBarriers_[place].ended);
}

void Causality::commitCopies(const Warp& warp, Mask lanes, Agent agent) {
  ++now_;
  forEachLane(lanes, [&](unsigned lane) { threadOf(warp, lane).more().groups[groupsOf(agent)].push_back(now_); });
}

void Causality::awaitCopies(const Warp& warp, Mask lanes, Agent agent, std::uint32_t groupsLeft) {
  forEachLane(lanes, [&](unsigned lane) {
    Thread& thread = threadOf(warp, lane);
    std::vector<std::uint64_t>& groups = thread.more().groups[groupsOf(agent)];
    if (groups.size() <= groupsLeft) return;
    const auto firstLeft = groups.end() - groupsLeft;
    thread.known.join({subjectOf(agent, warp, lane), 0, firstLeft[-1]});
    groups.erase(groups.begin(), firstLeft);
  });
}

void Causality::awaitPrimary(const Warp& warp, Mask lanes) { teach(warp, lanes, {kPrimary, 0, 1}); }

bool Causality::followsPrimary(const Warp& warp, unsigned lane) {
  return threadOf(warp, lane).known.covers(kPrimary, 0);
}

}  // namespace rewarp::cpu
