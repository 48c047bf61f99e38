#include "replayer/simulator/checks/race_detector.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kBytesOfFlag = 512;  // with its share of the trees

Range sharedPlacesOf(const Block& block) {
  return Range::sized(RaceDetector::placeInShared(block, 0), block.shared.size());
}

}  // namespace

RaceDetector::RaceDetector(const Launch& launch, Watch watch, Observation& seen, std::uint64_t shadowBytes)
    : causality(launch),
      launch_(launch),
      watch_(std::move(watch)),
      seen_(seen),
      shadowBytes_(shadowBytes),
      shadow_(shadowBytes),
      sites_(*launch.kernel),
      history_(*launch.kernel, sites_, seen),
      guards_(watch_.acrossDevices) {
  if (watch_.guards) seen_.guards.emplace();
}

void RaceDetector::startBlock(const Block& block) {
  causality.startBlock(block);
  history_.startBlock(block);
}

void RaceDetector::endBlock(const Block& block) {
  if (seen_.guards) guards_.endBlock(block.number, *seen_.guards);
  shadow_.forget(sharedPlacesOf(block));
  causality.forget(sharedPlacesOf(block));
  seen_.incomplete |= shadow_.reachedBound();
}

void RaceDetector::arriveAtBarrier(const Warp& warp, std::uint32_t barrier) { causality.arrive(warp, barrier); }

void RaceDetector::releaseBarrier(Block& block, std::uint32_t barrier, Mask waiting) {
  causality.release(block, barrier, waiting);
}

void RaceDetector::releaseCluster(const Cluster& cluster) {
  seen_.guards.reset();  // one block may now acquire or release for another
  causality.releaseCluster(cluster);
}

void RaceDetector::converge(const Warp& warp, Mask lanes) { causality.converge(warp, lanes); }

Causality& RaceDetector::at(const Instruction& instruction) {
  if (std::exchange(lastSyncSite_, &instruction) != &instruction) seen_.syncSites.insert(indexOf(instruction));
  narrowScope_ |= instruction.ordering.strong && instruction.ordering.scope != Scope::Device;
  return causality;
}

void RaceDetector::fence(const Warp& warp, Mask lanes, const Instruction& instruction) {
  const Ordering ordering = instruction.ordering;
  at(instruction).fence(warp, lanes, ordering);
  history_.trailOf(warp).acquired |= ordering.acquires;
  if (seen_.guards) guards_.fence(warp.block.number, ordering);
  if (ordering.scope != Scope::Device) history_.pass(Landmark::Kind::NarrowScope, warp.callSite(instruction, sites_));
}

// By line, since the compiler may copy a barrier into both arms of a branch.
void RaceDetector::compareBarrierSites(const Warp& warp, std::uint32_t barrier, const Instruction& instruction) {
  if (!watch_.threadRaces || !seen_.splitBarrier.empty()) return;
  const Warp* other = warp.block.firstAt(barrier);
  if (other == nullptr || other->barrierSite() == warp.ownSite(instruction)) return;
  const Kernel::Location& here = launch_.kernel->sourceOf(warp.ownSite(instruction));
  const Kernel::Location& there = launch_.kernel->sourceOf(other->barrierSite());
  if (!here.isOwn || !there.isOwn || launch_.kernel->lacksLine(warp.ownSite(instruction)) ||
      launch_.kernel->lacksLine(other->barrierSite()) || (here.line == there.line && here.file == there.file))
    return;
  seen_.splitBarrier = {other->site(), warp.site(firstLane(warp.alive), instruction)};
}

void RaceDetector::noteFootprint(const Warp& warp, unsigned lane, Ordering ordering, const Access& access) {
  const Range range = Range::sized(access.place, access.size);
  const auto note = [&](Touch read, Touch write) { seen_.footprint[access.writes ? write : read].add(range); };
  const bool isEarly = launch_.dependent && !causality.followsPrimary(warp, lane);
  const bool isLateRead = !access.writes && warp.block.triggered;
  if (ordering.strong && ordering.scope == Scope::Device) {
    note(Touch::ATOMIC_READ, Touch::ATOMIC_WRITE);
    if (isEarly) note(Touch::EARLY_ATOMIC_READ, Touch::EARLY_ATOMIC_WRITE);
    if (isLateRead) seen_.footprint[Touch::LATE_ATOMIC_READ].add(range);
  } else {
    note(Touch::READ, Touch::WRITE);
    if (isEarly) note(Touch::EARLY_READ, Touch::EARLY_WRITE);
    if (isLateRead) seen_.footprint[Touch::LATE_READ].add(range);
  }
}

void RaceDetector::noteFirstAccesses(const Warp& warp, unsigned lane, const Instruction& instruction,
                                     const Access& access) {
  const bool atomic = instruction.ordering.strong && instruction.ordering.scope == Scope::Device;
  for (const std::uint64_t address : watch_.addresses) {
    const auto isSame = [&](const FirstAccess& seen) {
      return seen.address == address && seen.writes == access.writes && seen.atomic == atomic;
    };
    if (address - access.place >= access.size || std::ranges::any_of(seen_.firstAccesses, isSame)) continue;
    seen_.firstAccesses.push_back({address, access.writes, warp.site(lane, instruction), atomic});
    seen_.firstAccesses.back().site.stack = warp.stack(instruction);
  }
}

void RaceDetector::noteStrongAccess(const Warp& warp, Ordering ordering, const PastAccess& now, const Access& access) {
  if (ordering.scope != Scope::Device && access.place < kSharedPlaces)
    history_.pass(Landmark::Kind::NarrowScope, now.site);
  const StrongUse use = useOf(now);
  if (use != StrongUse::Read && use != StrongUse::Wait && use != StrongUse::Ticket && use != StrongUse::Claim) return;
  SyncHistory::Trail& trail = history_.trailOf(warp);
  trail.flagRead = now.site;
  trail.acquired = ordering.acquires;
}

// A flag that orders its own two threads may still leave out the rest of the writer's block.
void RaceDetector::noteAtomics(const PastAccess& past, const PastAccess& now, bool reads, bool ordered) {
  const Level level = levelOf(past, now);
  if (reads && past.writes && (ordered ? level == Level::Blocks : level != Level::Lanes) &&
      useOf(past) > StrongUse::Wait) {
    history_.noteHandOver(now.site, {static_cast<std::uint32_t>(past.site), static_cast<std::uint32_t>(past.thread),
                                     launch_.kernel->code[past.instruction].ordering.releases});
  }
  if (ordered || !isOrderSuspect(useOf(past), useOf(now))) return;
  history_.noteContest(past.instruction, level);
  history_.noteContest(now.instruction, level);
}

void RaceDetector::access(const Warp& warp, unsigned lane, const Instruction& instruction, const Access& given) {
  Access access = given;
  access.place = warp.grid.machine.aliases.canonical(given.place);
  const Ordering ordering = instruction.ordering;
  const bool reads = !access.writes || ordering.updates;
  if (ordering.strong && reads && !ordering.blind) at(instruction).observe(warp, lane, access.place, ordering);
  if (access.place < kSharedPlaces) {
    if (watch_.footprint != Watch::Grain::None) noteFootprint(warp, lane, ordering, given);
    noteFirstAccesses(warp, lane, instruction, given);
    if (seen_.guards)
      guards_.access(warp.block.number, Range::sized(given.place, given.size), given.writes, ordering,
                     warp.grid.machine.nowNs, *seen_.guards);
  }
  if (watch_.threadRaces) {
    PastAccess now{causality.now(),
                   indexOf(instruction),
                   access.writes,
                   ordering.strong,
                   ordering.scope,
                   ordering.agent,
                   warp.block.number,
                   warp.index * kLanes + lane,
                   0,
                   warp.callSite(instruction, sites_)};
    const Range range = Range::sized(access.place, access.size);
    for (auto word = roundDown(range.begin, kWordBytes); word < range.end; word += kWordBytes) {
      const Range part = range.clippedTo(Range::sized(word, kWordBytes));
      now.bytes = ((1U << part.size()) - 1) << (part.begin - word);
      check(warp, lane, now, reads, word, access);
    }
    if (ordering.strong) noteStrongAccess(warp, ordering, now, access);
  }
  if (!ordering.strong || !access.writes) return;
  at(instruction).publish(warp, lane, access.place, ordering);
  if (causality.flagCount() * kBytesOfFlag <= shadowBytes_) return;
  // Accesses that these flags ordered would now look like races, so they are forgotten too.
  causality.forget({0, UINT64_MAX});
  shadow_ = Shadow(shadowBytes_);
  seen_.incomplete = true;
}

[[gnu::always_inline]] inline void RaceDetector::check(const Warp& warp, unsigned lane, PastAccess now, bool reads,
                                                       std::uint64_t word, const Access& access) {
  const std::uint64_t settled = warp.block.settledAt;
  ShadowPage& page = shadow_.pageAt(word);
  Cell& cell = shadow_.cellAt(page, word);
  for (PastAccess& past : cell) {
    if ((past.bytes & now.bytes) == 0 || (!past.writes && !now.writes)) continue;
    const bool ordered = (past.block == now.block && past.agent == Agent::Thread && past.time < settled) ||
                         causality.precedes(past, warp, lane);
    const bool atomic = past.strong && now.strong &&
                        causality.scopeAround(past.block, now.block) <= std::min<Scope>(past.scope, now.scope);
    if (!ordered && (!atomic || watch_.atomicsToo) && !looksAhead(past, now) && !looksAhead(now, past))
      report(warp, past, now, word, access);
    if (atomic) noteAtomics(past, now, reads, ordered);
    // Whatever follows a strong read also follows the strong write that it observed.
    const bool observed = atomic && reads && past.writes && (now.writes || !watch_.atomicsToo);
    if (observed || (ordered && now.writes && (past.strong || !now.strong))) past.bytes &= ~now.bytes;
  }
  cell[leastUseful(cell, now, settled)] = now;
  page.noteInCell(word, now);
}

}  // namespace rewarp::cpu
