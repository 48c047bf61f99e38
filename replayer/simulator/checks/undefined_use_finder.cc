#include "replayer/simulator/checks/undefined_use_finder.h"

#include <ranges>

#include "format/model/thresholds.h"
#include "replayer/simulator/checks/subjects.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

// For each instruction, whether a thread can come to it from one of `open`, without running `avoided`.
std::vector<bool> reachedFrom(const Kernel& kernel, std::vector<std::uint32_t> open,
                              std::uint32_t avoided = Kernel::Flow::kNoTarget) {
  std::vector<bool> reached(kernel.code.size());
  while (!open.empty()) {
    const std::uint32_t at = open.back();
    open.pop_back();
    const Kernel::Flow& flow = kernel.flowOfCode[at];
    for (const std::uint32_t next : {flow.fallsThrough ? at + 1 : Kernel::Flow::kNoTarget, flow.target}) {
      if (next >= reached.size() || next == avoided || reached[next]) continue;
      reached[next] = true;
      open.push_back(next);
    }
  }
  return reached;
}

auto placesOf(const Kernel& kernel) { return std::views::iota(0U, static_cast<std::uint32_t>(kernel.code.size())); }

bool canLeaveWithout(const Kernel& kernel, std::uint32_t from, std::uint32_t avoided) {
  const std::vector<bool> reached = reachedFrom(kernel, {from}, avoided);
  return std::ranges::any_of(placesOf(kernel),
                             [&](std::uint32_t at) { return reached[at] && kernel.flowOfCode[at].leaves; });
}

// The compiler may have made one store of that before an early return and the last. It gives that one no line, or the
// place of the last statement, whose other instructions then run only behind the meeting.
bool mayBeMerged(const Kernel& kernel, std::uint32_t meeting, std::uint32_t store) {
  const std::vector<bool> behind = reachedFrom(kernel, {meeting});
  std::vector<std::uint32_t> ahead;
  std::ranges::copy_if(placesOf(kernel), std::back_inserter(ahead),
                       [&](std::uint32_t at) { return !behind[at] && at != meeting; });
  const std::vector<bool> beside = reachedFrom(kernel, std::move(ahead), meeting);
  const auto statementOf = [&](std::uint32_t at) {
    const Kernel::Location& source = kernel.sourceOf(at);
    return std::tuple(source.file, source.line, source.column);
  };
  return std::ranges::any_of(placesOf(kernel), [&](std::uint32_t at) {
    return behind[at] && !beside[at] && !kernel.lacksLine(at) && statementOf(at) == statementOf(store);
  });
}

// Each has an instruction, and then the calls that lead to it.
bool isOnEveryWayOut(const Kernel& kernel, std::vector<std::uint32_t> meeting, std::vector<std::uint32_t> store) {
  if (kernel.lacksLine(store.front()) || kernel.sourceOf(store.front()).line == 0) return false;
  for (; !meeting.empty() && !store.empty(); meeting.pop_back()) {
    const std::uint32_t from = meeting.back();
    const std::uint32_t to = store.back();
    if (reachedFrom(kernel, {to})[from]) return false;
    if (from != to)
      return reachedFrom(kernel, {from})[to] && !canLeaveWithout(kernel, from, to) && !mayBeMerged(kernel, from, to);
    store.pop_back();
  }
  return false;
}

}  // namespace

ThreadSite UndefinedUseFinder::siteOf(std::uint64_t block, ThreadAt at) const {
  return threadSiteAt(launch_, block, at.thread, sites_.callsOf(at.site));
}

ThreadSite UndefinedUseFinder::siteOf(const PastAccess& access) const {
  return siteOf(access.block, {static_cast<std::uint32_t>(access.thread), static_cast<std::uint32_t>(access.site)});
}

bool UndefinedUseFinder::isNew(Kind kind, std::uint32_t site) {
  return reported_.size() < thresholds::kMostRacesOfLaunch && reported_.emplace(kind, site).second;
}

bool UndefinedUseFinder::liesBehind(std::uint32_t meeting, std::uint32_t store) {
  if (store == CallSites::kNone || launch_.kernel->flowOfCode.empty()) return false;
  const auto [entry, isFirst] = liesBehind_.try_emplace({meeting, store});
  if (isFirst) entry->second = isOnEveryWayOut(*launch_.kernel, sites_.callsOf(meeting), sites_.callsOf(store));
  return entry->second;
}

void UndefinedUseFinder::startBlock(const Block& block) {
  BlockState& state = stateOf(block);
  state.warps.resize(block.warps.size());
  for (WarpState& warp : state.warps) {
    warp.lastStores.fill(CallSites::kNone);
    warp.gatherings.clear();
  }
  state.waiting = 0;
  state.ended.clear();
  state.remoteAccesses.clear();
}

void UndefinedUseFinder::endBlock(const Block& block) {
  std::vector<PastAccess> accesses;
  for (const auto& [subject, access] : stateOf(block).remoteAccesses) accesses.push_back(access);
  const PastAccess* late = accesses.empty() ? nullptr : causality_.firstNotBeforeEnd(block, accesses);
  if (late != nullptr && isNew(Kind::EndedBlock, late->site))
    seen_.undefinedUses.push_back({Kind::EndedBlock, {siteOf(*late)}, block.rank});
}

void UndefinedUseFinder::accessRemote(const Warp& warp, unsigned lane, const PastAccess& access, const Block& owner) {
  if (!causality_.followsStart(warp, lane, owner) && isNew(Kind::UnstartedBlock, access.site))
    seen_.undefinedUses.push_back({Kind::UnstartedBlock, {siteOf(access)}, owner.rank});
  // The owner may wait for a flag with relaxed loads, which leave no trace in its clocks.
  const bool mayBeFlag = access.strong && access.writes && access.agent == Agent::Thread &&
                         !launch_.kernel->code[access.instruction].ordering.ofBarrier;
  if (!mayBeFlag) stateOf(owner).remoteAccesses[subjectOf(access.agent, warp, lane)] = access;
}

void UndefinedUseFinder::loadWritten(const PastAccess& load, const PastAccess& write) {
  if (isNew(Kind::NonCoherentLoad, load.site))
    seen_.undefinedUses.push_back({Kind::NonCoherentLoad, {siteOf(load), siteOf(write)}});
}

void UndefinedUseFinder::arriveAtCollective(const Warp& warp, const Instruction& instruction, Mask lanes) {
  const Row<Mask>& members = warp.read<Mask>(instruction[0]);
  Mask named = 0;
  Mask inside = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    named |= (lanes & kLaneBit[lane]) != 0 ? members[lane] : 0;
    inside |= members[lane] & kLaneBit[lane];
  }
  const Mask outside = lanes & ~inside;
  if (outside == 0 && (named & ~lanes) == 0) return;
  const std::uint32_t site = warp.callSite(instruction, sites_);
  if (outside != 0 && isNew(Kind::OutsideMask, site)) {
    const ThreadAt lane{warp.index * kLanes + firstLane(outside), site};
    seen_.undefinedUses.push_back({Kind::OutsideMask, {siteOf(warp.block.number, lane)}, members[firstLane(outside)]});
  }
  const std::vector<Kernel::Flow>& flows = launch_.kernel->flowOfCode;
  if (flows.empty() || flows[&instruction - launch_.kernel->code.data()].role == Kernel::Flow::Role::Barrier) return;
  const Gathering gathering{lanes, named, {warp.index * kLanes + firstLane(lanes), site}};
  checkAbsent(warp, gathering, ~warp.alive);
  stateOf(warp).gatherings.push_back(gathering);
}

void UndefinedUseFinder::checkAbsent(const Warp& warp, const Gathering& gathering, Mask ended) {
  forEachLane(gathering.named & ended, [&](unsigned lane) {
    const ThreadAt absent{warp.index * kLanes + lane, stateOf(warp).lastStores[lane]};
    if (!liesBehind(gathering.first.site, absent.site) || !isNew(Kind::AbsentLane, gathering.first.site)) return;
    const std::uint64_t block = warp.block.number;
    seen_.undefinedUses.push_back(
        {Kind::AbsentLane, {siteOf(block, gathering.first), siteOf(block, absent)}, gathering.named});
  });
}

void UndefinedUseFinder::converge(const Warp& warp, Mask lanes) {
  std::vector<Gathering>& gatherings = stateOf(warp).gatherings;
  for (Gathering& gathering : gatherings) gathering.lanes &= ~lanes;
  std::erase_if(gatherings, [](const Gathering& gathering) { return gathering.lanes == 0; });
}

void UndefinedUseFinder::deadlock(const Warp& warp) {
  const std::vector<Gathering>& gatherings = stateOf(warp).gatherings;
  if (gatherings.empty() || !isNew(Kind::AbsentLane, gatherings.front().first.site)) return;
  const Gathering& gathering = gatherings.front();
  seen_.undefinedUses.push_back({Kind::AbsentLane, {siteOf(warp.block.number, gathering.first)}, gathering.named});
}

void UndefinedUseFinder::checkBypass(const Block& block, ThreadAt waiter, ThreadAt ended) {
  if (liesBehind(waiter.site, ended.site) && isNew(Kind::BypassedBarrier, waiter.site))
    seen_.undefinedUses.push_back({Kind::BypassedBarrier, {siteOf(block.number, waiter), siteOf(block.number, ended)}});
}

void UndefinedUseFinder::waitAtBarrier(const Warp& warp, const Instruction& instruction) {
  BlockState& state = stateOf(warp.block);
  const ThreadAt waiter{warp.index * kLanes + firstLane(warp.alive), warp.callSite(instruction, sites_)};
  state.warps[warp.index].atBarrier = waiter;
  state.waiting |= kLaneBit[warp.index];
  for (const ThreadAt ended : state.ended) checkBypass(warp.block, waiter, ended);
}

void UndefinedUseFinder::exit(const Warp& warp, Mask lanes) {
  BlockState& state = stateOf(warp.block);
  const WarpState& own = state.warps[warp.index];
  for (const Gathering& gathering : own.gatherings) checkAbsent(warp, gathering, lanes);
  std::uint32_t last = CallSites::kNone;
  forEachLane(lanes, [&](unsigned lane) {
    const ThreadAt ended{warp.index * kLanes + lane, own.lastStores[lane]};
    if (std::exchange(last, ended.site) == ended.site ||
        std::ranges::count(state.ended, ended.site, &ThreadAt::site) > 0)
      return;
    state.ended.push_back(ended);
    forEachLane(state.waiting, [&](unsigned index) { checkBypass(warp.block, state.warps[index].atBarrier, ended); });
  });
}

}  // namespace rewarp::cpu
